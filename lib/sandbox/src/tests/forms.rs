//! Code as models write it.

use super::*;

#[test]
fn every_form_runs_once_and_gives_its_value() {
    let forms = [
        "return N",
        "N",
        "N;",
        "N // done",
        "const n = N\nn",
        "const n = N;\n[n][0]",
        "async () => N",
        "() => { return N };",
        "(async () => N)()",
        "async (api) => N",
        "async function main({ api, rs }) { return N }",
        "async function () { return N }",
        "function () { return N }",
        "async function main() { return N }",
        "async function main() { return N }\nmain()",
        "async function main() { return N }\nawait main();",
        "async function main() { return N }\nreturn main()",
        "main(); function main() { return N }",
        "async function main() { return help() }\nfunction help() { return N }\nfunction spare() {}",
        "async function go() { return help() }\nfunction help() { return N }",
        "async function go(rs, api) { return rs.fail && N }",
        "async (ctx) => ctx.N",
        "const go = async () => N",
        "const go = async () => N; go",
        "const k = 0; function go(d = 1) { return d ? go(0) : k + N }",
        "export default async () => N",
        "export default async function () { return N }",
        "export default async function go() { return N }",
        "export default async function go() { return N }\ngo()",
        "const go = () => N; export default go;",
        "const go = () => N; go(); export default go;",
        "export default () => late\nconst late = N",
        "export default N",
        "export async function main() { return N }",
        "export const run = async () => N",
        "function main() { return N }\nexport { main }",
        "try { N } catch (e) { 0 }",
        "if (false) 0; else { N }",
        "return await Promise.resolve(N)",
        "#!/usr/bin/env node\nN",
        "'use strict'; N",
        "const n: number = N; return (n > 1 ? n : 0) as number",
        "interface A { n: number }\nconst a: A = { n: N };\na.n!\ntype B = A",
        "[N].reduce<number>((a, b) => a + b, 0)",
        "enum E { A = 1, B }\nN + E.B - 2",
        "class A { constructor(private n: number) {} get(): number { return this.n } }\nnew A(N).get()",
        "import type { A } from 'a'\ndeclare const api: any\nexport default async function <T>(): Promise<number> { return N satisfies number }",
        "async function main(): Promise<number> { return N }",
        "const s = `\n\\`\\`\\`\n`; N",
    ];
    let wrappers = [
        "CODE",
        "```js\nCODE\n```",
        "\u{feff}```typescript\r\nCODE\r\n```\r\n",
        "```\nCODE",
        "Here it is:\n\n```js\nCODE\n```\nIt gives seven.",
    ];
    for form in forms {
        for wrapper in wrappers {
            if form.starts_with("#!") && wrapper != "CODE" {
                continue;
            }
            let form = form.replace('N', "api.step({id: 7}).content");
            let (code, tools) = (wrapper.replace("CODE", &form), Tools::default());
            assert_eq!(tools.run(&code).result, Ok("7".into()), "{code}");
            assert_eq!(*tools.events.lock().unwrap(), ["<7", "7>"], "{code}");
        }
    }
}

#[test]
fn a_final_literal_is_the_result() {
    assert_eq!(result("'seven'"), r#""seven""#);
    assert_eq!(result("{a: 1}"), r#"{"a":1}"#);
    assert_eq!(result("{a: 1, b: {c: 2}}"), r#"{"a":1,"b":{"c":2}}"#);
    assert_eq!(result("const a = 1, b = 2;\n{ a, b }"), r#"{"a":1,"b":2}"#);
    assert_eq!(
        result("const a = 1;\n{\n  a,\n  b: 2,\n}"),
        r#"{"a":1,"b":2}"#
    );
    assert_eq!(result("```js return 7```"), "7");
}

#[test]
fn a_helper_is_not_mistaken_for_the_script() {
    for code in [
        "function wipe() { throw 1 }\nconst a = 1",
        "console.log(1); function wipe() { throw 1 }",
        "const a = api.echo().content;\nfunction wipe() { throw 1 }",
        "for (const a of []) {}\nfunction wipe() { throw 1 }",
    ] {
        assert_eq!(result(code), "null");
    }
}

#[test]
fn no_part_of_an_ambiguous_text_is_run() {
    for code in [
        "```\napi.step({id: 1})\n```\nor\n```\napi.step({id: 2})\n```",
        "const text = '```js api.step({id: 1})```'; oops(",
    ] {
        assert!(matches!(failure(code), Failure::Syntax(_)), "{code}");
    }
}

#[test]
fn comparisons_are_not_mistaken_for_types() {
    assert_eq!(
        result("const a = 1, b = 2; return [a < b, b > a]"),
        "[true,true]"
    );
    assert_eq!(result("const as = 1, type = 2; return as ? type : 0"), "2");
}

#[test]
fn long_integers_keep_their_digits() {
    let id = r#"{"id":"9007199254740995"}"#;
    assert_eq!(result("api.echo({id: 9007199254740995}).content"), id);
    assert_eq!(
        result("const id: number = 9007199254740995; api.echo({id}).content"),
        id
    );
    assert_eq!(result("api.echo({id: 9007199254740995n}).content"), id);
    assert_eq!(
        result("[5n, -9007199254740995, 1e21]"),
        r#"[5,"-9007199254740995",1e+21]"#
    );
    assert_eq!(
        result("const wei = 1000000000000000000; wei + wei"),
        "2000000000000000000"
    );
    let code = "const a = api.data().content; return [a, a[0] === 9007199254740992]";
    let run =
        Tools::with("[9007199254740992,9007199254740991,-18446744073709551617,1e16]").run(code);
    let expected =
        r#"[["9007199254740992",9007199254740991,"-18446744073709551617",10000000000000000],true]"#;
    assert_eq!(run.result.unwrap(), expected);
}

#[test]
fn a_long_integer_survives_wherever_it_is_data() {
    for code in [
        "ID",
        "let id = ID; api.echo({id}).content.id",
        "const get = id => api.echo({id}).content.id; get(ID)",
        "let id; id = true ? ID as number : 0; `${id}`",
        "BigInt(ID)",
        "['ID'].includes(ID) && JSON.parse('[ID]')[0]",
    ] {
        let code = code.replace("ID", "9007199254740995");
        assert_eq!(result(&code), r#""9007199254740995""#, "{code}");
    }
    for code in [
        "const n = 9007199254740993; typeof (n + 1)",
        "let n = 9007199254740993; n += 1; typeof n",
        "typeof (9007199254740993 + 1)",
        "typeof JSON.parse('1000000000000000000')",
        "typeof JSON.parse('0.12345678901234567890')",
    ] {
        assert_eq!(result(code), r#""number""#, "{code}");
    }
}

#[test]
fn a_rounded_integer_is_not_sent() {
    let error = failure("api.echo({id: Number('9007199254740995')})").to_string();
    assert!(error.contains("may have lost digits"), "{error}");
    assert_eq!(result("api.echo({n: 25e17}).ok"), "true");
}

#[test]
fn errors_point_into_the_submitted_code() {
    let cases = [
        ("const a = 1;\nconst b = ;", 2, 11),
        ("```js\nconst a: number = 1;\n  const b = ;\n```", 3, 13),
        ("let a;\nlet a;", 2, 6),
        ("import fs from 'fs'", 1, 1),
        ("missing.x", 1, 1),
        ("const b = [].at(0);\nconst {a} = b", 2, 8),
        ("const é = '😀'; missing()", 1, 17),
        ("```js\r\nconst a = 1;\r\n\r\n  missing(a)\r\n```", 4, 3),
        (
            "type A = {\n  a: 1\n};\nconst é: string = '😀'; missing(é as any)",
            4,
            25,
        ),
        ("function f() {\n  return missing\n}\n[1].map(f)", 2, 10),
        ("await 1;\n  throw new Error('x')", 2, 13),
    ];
    for (code, line, column) in cases {
        let (Failure::Syntax(located) | Failure::Exception(located)) = failure(code) else {
            panic!("{code}");
        };
        let position = located.position.expect(code);
        assert_eq!((position.line, position.column), (line, column), "{code}");
    }
}

#[test]
fn nesting_ends_in_a_result_or_a_clear_error() {
    let openers = [
        "(",
        "[",
        "{",
        "`${",
        "!",
        "-~",
        "a=",
        "a=>",
        "a?",
        "a?b:",
        "f(",
        "a[",
        "({a:",
        "new ",
        "do ",
        "if(a)",
        "a:",
        "a**",
        "a+",
        "a.",
        "(a=",
        "async(",
        "<a>",
        "a<",
        "f<({a=",
        "f<{[",
        "(a:(",
        "a?(b):c=>",
        "class extends ",
        "@(",
        "yield ",
        "await ",
        "function a(){",
        "[...",
    ];
    let closers = |opener: &str| -> String {
        let closer = |c| Some(b")]}``"["([{`".find(c)?] as char);
        opener.chars().rev().filter_map(closer).collect()
    };
    for opener in openers {
        // Code as short as the first is parsed on the caller's stack.
        for depth in [120 / opener.len(), 800 / opener.len()] {
            let nest = format!("{}a{}", opener.repeat(depth), closers(opener).repeat(depth));
            for prefix in ["let a = 1;", "let a: any = 1;", "type A ="] {
                let outcome = Tools::default().run(&format!("{prefix}{nest}")).result;
                let is_clear = matches!(
                    outcome,
                    Ok(_) | Err(Failure::Syntax(_) | Failure::Exception(_) | Failure::Stack)
                );
                assert!(is_clear, "{prefix}{opener} x {depth}: {outcome:?}");
            }
        }
    }
}
