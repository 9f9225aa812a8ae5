//! Answers that stay on the host must be indistinguishable from parsed ones.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// Applies the same steps to both, and compares all that can be seen after each. `churn` makes the
/// sandbox forget the views that it may forget.
const COMPARE: &str = r#"
const roots = [api.data().content, JSON.parse(api.text().content)];
const isNode = v => typeof v === 'object' && v !== null;
const churn = root => root.padding.every(isNode);
const show = v => !isNode(v) ? [typeof v, Object.is(v, -0) || String(v)] : [
  Array.isArray(v), Object.isExtensible(v), Object.getPrototypeOf(v) === (Array.isArray(v) ? Array : Object).prototype,
  Object.prototype.toString.call(v), marks.get(v),
  Reflect.ownKeys(v).map(k => { const d = Object.getOwnPropertyDescriptor(v, k); return [k, {...d, value: show(d.value)}] })];
const marks = new WeakMap();
const reach = (root, path) => path.reduce((v, n) => {
  const nodes = Object.values(v).filter(isNode);
  return nodes.length ? nodes[n % nodes.length] : v;
}, root.value);
for (const [path, step] of STEPS) {
  const seen = roots.map(root => {
    let outcome;
    try { outcome = step(reach(root, path)) } catch (error) { outcome = error.name }
    outcome = show(outcome);
    churn(root);
    return JSON.stringify([outcome, show(root.value), root.value, reach(root, path) === reach(root, path)]);
  });
  if (seen[0] !== seen[1]) return [String(step), seen];
}
const written = JSON.stringify(JSON.parse(api.echo([JSON.stringify(roots[1].value)]).content[0]));
return JSON.stringify(api.echo(roots[0].value).content) === written;
"#;

const STEPS: &[&str] = &[
    "[v.a, v.b, v['é'], v['😀'], v[0], v[1], v[''], v.length, v[Symbol.iterator] === undefined]",
    "['a' in v, 0 in v, 9 in v, 'toString' in v, Object.hasOwn(v, '__proto__')]",
    "({...v})",
    "[{...v, a: 0, z: 1}, {z: 1, ...v}, {...v, ...v, get b() { return 1 }}].map(c => JSON.stringify(c))",
    "{ const c = {...v}; v.a = 8; c.b = 9; delete c[0]; return [c, c === v, c[1] === v[1]] }",
    "{ const c = {...v}; v[0] = c; return Object.getPrototypeOf({...c, __proto__: null}) }",
    "[...v]",
    "Object.entries(v)",
    "{ const keys = []; for (const k in v) keys.push(k); return keys }",
    "{ const {a, ...rest} = v; return [a, rest] }",
    "structuredClone(v)",
    "[[0].concat(v), [v].flat(2), v instanceof Array]",
    "[v.map(x => x), v.filter(isNode), v.slice(1), v.indexOf(v[1]), v.at(-1), v.toReversed()]",
    "new Set([v[0], v[0], v.a, v.a]).size",
    "v.a = 1",
    "v.fresh = [2]",
    "v[0] = v[1]",
    "v[4] = 4",
    "v.length = 1",
    "v.__proto__ = null",
    "Object.assign(v, {b: 2, 7: 7})",
    "delete v.a",
    "delete v[0]",
    "v.push(3)",
    "v.shift()",
    "v.splice(1, 1, 'x', 'y')",
    "v.reverse()",
    "v.sort((x, y) => JSON.stringify(x).length - JSON.stringify(y).length)",
    "Object.freeze(v)",
    "Object.preventExtensions(v)",
    "Object.setPrototypeOf(v, {inherited: 1})",
    "Object.defineProperty(v, 'a', {value: 5})",
    "Object.defineProperty(v, 'b', {enumerable: false})",
    "{ const child = Object.create(v); child.a = 6; return [child.a, child.b, child[0]] }",
    "{ marks.set(v, 'marked') }",
];

fn json() -> impl Strategy<Value = String> {
    let names = [
        "a",
        "b",
        "\\u0061",
        "é",
        "\\u00e9",
        "😀",
        "\\ud83d\\ude00",
        "\\ud800",
        "0",
        "1",
        "01",
        "",
        "__proto__",
        "length",
        "toJSON",
        "a\\n\\\"\\\\\\/",
        "a longer text of plain words",
    ];
    let scalars = [
        "null",
        "true",
        "false",
        "0",
        "-0",
        "7",
        "-1.5",
        "1E3",
        "2e-7",
        "1e999",
        "4294967296",
        "0.1234567890123456789",
    ];
    let string = select(names.to_vec()).prop_map(|name| format!("\"{name}\""));
    let leaf = prop_oneof![
        select(scalars.to_vec()).prop_map(String::from),
        string.clone()
    ];
    leaf.prop_recursive(4, 40, 6, move |value| {
        let member = (string.clone(), value.clone()).prop_map(|(k, v)| format!("{k} :{v}"));
        prop_oneof![
            prop::collection::vec(value, 0..6).prop_map(|all| format!("[ {}]", all.join(",\n"))),
            prop::collection::vec(member, 0..6).prop_map(|all| format!("{{{}\t}}", all.join(", "))),
        ]
    })
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn roomy() -> Limits {
    Limits {
        code_chars: 20_000,
        ..Limits::default()
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn answers_behave_as_parsed_data(
        values in [json(), json()],
        steps in prop::collection::vec((prop::collection::vec(0..6, 0..4), select(STEPS)), 1..8),
    ) {
        let padding = vec!["[]"; 600].join(",");
        let fixture = format!(r#"{{"padding":[{padding}],"value":[{}]}}"#, values.join(","));
        let steps = steps.iter().map(|(path, step)| format!("[{path:?}, v => {step}]"));
        let code = COMPARE.replace("STEPS", &format!("[{}]", steps.collect::<Vec<_>>().join(",")));
        let run = Tools::with(fixture).run_within(&code, roomy());
        prop_assert_eq!(run.result, Ok("true".into()));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn damaged_json_is_text_exactly_when_parsing_refuses_it(
        value in json(),
        place in any::<prop::sample::Index>(),
        damage in select(vec!["", "\"", "\\", ",", ":", "]", "}", "[", "0", "-", ".", "e", " ", "\n", "\u{1}", "u"]),
        replaces in any::<bool>(),
    ) {
        let mut text = format!("{value} ");
        let at = text.floor_char_boundary(place.index(text.len() - 1));
        text.replace_range(at..text.ceil_char_boundary(at + usize::from(replaces)), damage);
        let code = "let expected = api.text().content;
            try { expected = JSON.parse(expected) } catch {}
            JSON.stringify(api.data().content) === JSON.stringify(expected)";
        prop_assert_eq!(Tools::with(text).run(code).result, Ok("true".into()));
    }
}

#[test]
fn a_large_object_finds_the_last_member_of_each_name() {
    let members: Vec<_> = (0..3000)
        .map(|n| format!(r#""k\u00e9{}":{n}"#, n % 2000))
        .collect();
    let code = "const v = api.data().content; [v.ké5, v.ké1500, v.ké2000, Object.keys(v).length]";
    let run = Tools::with(format!("{{{}}}", members.join(","))).run(code);
    assert_eq!(run.result.unwrap(), "[2005,1500,null,2000]");
}

#[test]
fn deep_answers_are_read_without_recursion() {
    let fixture = format!("{}7{}", "[".repeat(50_000), "]".repeat(50_000));
    let code = "let v = api.data().content; while (Array.isArray(v)) v = v[0]; v";
    assert_eq!(Tools::with(fixture).run(code).result.unwrap(), "7");
}

#[test]
fn the_host_holds_only_the_answers_that_a_script_keeps() {
    let tools = Tools::with(format!(r#"[["{}"]]"#, "x".repeat(5 << 20)));
    let limits = Limits {
        held_bytes: 20 << 20,
        ..Limits::default()
    };
    let code = "const kept = []; for (let i = 0; i < 8; i++) kept.push(api.data().content[0]";
    let reduced = tools.run_within(&format!("{code}.length); kept.length"), limits);
    assert_eq!(reduced.result.unwrap(), "8");
    let kept = tools.run_within(&format!("{code}); kept.length"), limits);
    assert_eq!(kept.result, Err(Failure::Held { limit: 20 << 20 }));
}
