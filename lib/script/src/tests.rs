//! What is accepted and refused. How accepted code behaves is tested in the sandbox.

use oxc::allocator::Allocator;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::parse::{self, Language};
use crate::{MAX_BODY_BYTES, Script, effort};

#[test]
fn syntax_errors_name_their_place_in_the_body() {
    for (body, line, column) in [
        ("const a = 1;\nconst b = ;", 2, 11),
        ("const a: number = 1;\r\n  const b = ;", 2, 13),
        ("let a;\nlet a;", 2, 5),
        ("let a: number;\nlet a;", 2, 5),
        ("if (input.a) {\n  break;\n}", 2, 3),
        ("function f() {\n  await g()\n}", 2, 3),
        ("const a = 1;\nreturn /(/", 2, 9),
        ("\nimport fs from 'fs'", 2, 1),
        ("import type {A} from 'a'", 1, 1),
        ("export default () => 1", 1, 1),
        ("}); (function () {", 1, 1),
    ] {
        let position = Script::compile(body).expect_err(body).position.unwrap();
        assert_eq!((position.line, position.column), (line, column), "{body}");
    }
}

#[test]
fn an_html_comment_is_refused_however_short_the_code() {
    let refusal = Script::compile("let <!--a\nb").unwrap_err();
    assert_eq!(refusal.message, "HTML comments are not supported");
    assert!(Script::interpret("let <!--a\nb").is_err());
    assert!(Script::interpret("return '<!--'").is_ok());
}

#[test]
fn sloppy_javascript_is_accepted() {
    for body in [
        "\u{feff}var package = 010, a; delete a; with (input) { total = id }\r\nreturn total // done",
        "function f(a, a) {} function f() {} var f; return arguments.length",
        "if (input.a) /[/(]'/.test(input.a); return `${`${input.a / 2}`}/(`",
    ] {
        Script::compile(body).expect(body);
    }
}

#[test]
fn ordinary_typescript_is_accepted_up_to_the_limit() {
    let piece = "{
        const found: Array<{id: string}> = items.filter((item: Item): boolean => item.n < 5)
        const sizes = new Map<string, number>(found.map(({id}) => [id, (id.length + 1) / 2 / 3]))
        await Promise.all(found.map(async (item) => ({...item, far: item.a ? f(`${item}`) : /\\(/})))
    }\n";
    let pieces = piece.repeat(MAX_BODY_BYTES / piece.len() - 1);
    Script::compile(&format!("return async ({{input}}: Call) => {{{pieces}}}")).unwrap();
    let error = Script::compile(&" ".repeat(MAX_BODY_BYTES + 1)).unwrap_err();
    assert!(
        error.message.contains("over the limit of 262144"),
        "{error}"
    );
}

#[test]
fn what_the_parser_need_not_guess_at_may_nest() {
    let fields: String = (0..20).map(|n| format!("f{n}: r.f{n} ?? null,")).collect();
    let rows = format!("((await api.get(x)).content as any[]).map((r) => ({{{fields}}}))");
    let fan_out = (0..3).fold(rows, |inner, _| {
        format!("(await Promise.all(x.parts.map(async (x) => ({{parts: {inner}}}))))")
    });
    let polynomial = "(".repeat(20) + "1" + &" * x + 0.5)".repeat(20);
    let flags: String = (0..64).map(|n| format!("1n << {n}n,")).collect();
    for value in [fan_out, polynomial, format!("[{flags}]")] {
        let body = format!("const x: any = input; return (async () => {value})()");
        Script::compile(&body).expect(&body);
    }
}

#[test]
fn deep_guesses_are_refused_however_they_are_dressed() {
    let disguises = [
        "1",
        "')})>'",
        "/* )})> */1",
        "`)})>${1})})`",
        "/[/)})>]/",
        "()=>{if(a)/'/}",
        "()=>{{}/'/}",
        "{}/'/'",
        "a++/'/'",
        "a.if(b)/'/'",
    ];
    for disguise in disguises {
        let nest = format!("f<({{b={disguise},a=").repeat(40);
        let code = format!("let a: any;{}{nest}", " ".repeat(10_000));
        let refusal = effort::check(&code, Language::TypeScript).expect_err(disguise);
        assert_eq!(refusal.message, "the code is nested too deeply");
    }
    for opener in ["[", "!", "(a=", "a=>"] {
        let error = Script::compile(&opener.repeat(50_000)).unwrap_err();
        assert_eq!(error.message, "the code is nested too deeply");
    }
}

#[test]
fn work_that_grows_after_parsing_is_refused_too() {
    let doublings: String = (0..40)
        .map(|n| format!("a{} = a{n} + E['a{n}'],", n + 1))
        .collect();
    let variables: String = (0..9000).map(|n| format!("var a{n};")).collect();
    let names = "q,".repeat(500);
    let around = |opener: &str, closer: &str, depth| {
        format!("{}[{names}]{}", opener.repeat(depth), closer.repeat(depth))
    };
    for (body, message) in [
        (around("function f(a:b=", "){}", 150), "nested too deeply"),
        (around("(a:b=", ")=>1", 150), "nested too deeply"),
        (around("for(;;)", "", 1000), "nested too deeply"),
        (
            format!("enum E {{ a0 = 'x', {doublings} }}"),
            "grow too large",
        ),
        (
            "{".repeat(900) + &variables + &"}".repeat(900),
            "nested too deeply",
        ),
        (r#""\u";(a,b);"#.repeat(5000), "Invalid escape"),
    ] {
        let error = Script::compile(&body).unwrap_err();
        assert!(error.message.contains(message), "{error}");
    }
    Script::compile("enum E { A = 1, B = A << 1, All = A | B, C = 'c', D = `${C}d` }").unwrap();
    Script::compile(&"function f(){}".repeat(2000)).unwrap();
}

/// Each opens one level, and closes it.
const LEVELS: [(&str, &str); 31] = [
    ("(await ", ")"),
    ("(await=", ")"),
    ("(a:b=", ")=>1"),
    ("(...[a=", "])"),
    ("<a>(@b(", "))"),
    ("f<(public{a=", "})"),
    ("a as(public readonly[b=", "])=>c"),
    ("f<<a extends{[", "]:b}>"),
    ("(", ")"),
    ("[", "]"),
    ("f(", ")"),
    ("(a=", ")"),
    ("(a=", ")=>1"),
    ("({a:", "})"),
    ("async(a=", ")"),
    ("a<", ""),
    ("a<b,", ""),
    ("<a>", ""),
    ("<a>(b=", ")"),
    ("f<({a=", "})"),
    ("f<{[", "]}"),
    ("a as({b=", "})=>c"),
    ("a?(b):c=>", ""),
    ("a?(b):c=>", ":d"),
    ("a?(b):c<d,e>=>", ""),
    ("a?(b):c=>{", "}"),
    ("a?x=>(b):c=>f(", ")"),
    ("a?(b=", "):c=>d"),
    ("a as[infer b extends{[", "]:c}?d:e]"),
    ("`${", "}`"),
    ("a?.<{[", "]}"),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// The parser frees nothing, so its memory measures its work.
    #[test]
    fn what_is_let_through_is_cheap_to_parse(
        pattern in prop::collection::vec(prop::sample::select(&LEVELS[..]), 1..3),
        depth in 1..40usize,
        is_closed: bool,
    ) {
        let levels = pattern.repeat(depth);
        let openers = levels.iter().map(|(opener, _)| *opener);
        let closers = levels.iter().rev().map(|(_, closer)| *closer).filter(|_| is_closed);
        let code: String = openers.chain(["a"]).chain(closers).collect();
        for language in [Language::JavaScript, Language::TypeScript] {
            let allocator = Allocator::default();
            parse::guarded(&allocator, &code, language).ok();
            prop_assert!(allocator.used_bytes() < 20 << 20, "{code}");
        }
    }
}
