//! What is accepted and refused. How accepted code behaves is tested in the sandbox.

use oxc::allocator::Allocator;
use oxc::codegen::Codegen;
use oxc::span::GetSpan;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::parse::{self, Language};
use crate::{MAX_BODY_BYTES, Script, compile, effort, erase};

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
fn ordinary_code_is_parsed_only_once_however_long() {
    let piece = "function f(a: number) { return (a + 1) / 2 / g('\\n', /\\d/) }\n";
    let possible_errors = effort::check(&piece.repeat(4000), Language::TypeScript);
    assert_eq!(possible_errors.unwrap(), 0);
    for flawed in [r"'\u'", r"'\x'", r"a\b", "/a/z"] {
        assert_eq!(effort::check(flawed, Language::JavaScript).unwrap(), 1);
    }
}

#[test]
fn a_final_object_may_follow_an_export_or_many_blank_lines() {
    let blank_lines = "\n".repeat(200_000) + "f();";
    for head in ["export default 1", "let a; export {a}", &blank_lines] {
        let script = Script::interpret(&format!("{head}\n{{a: 1, b: 2}}")).unwrap();
        assert!(script.source().contains(";return {a: 1, b: 2}"));
    }
    assert!(Script::interpret(&(blank_lines + ")")).is_err());
}

#[test]
fn a_stack_trace_that_a_script_made_up_leads_to_no_place() {
    let script = Script::interpret("1\n2").unwrap();
    assert_eq!(script.locate(&format!("script:2:{}", usize::MAX)), None);
}

#[test]
fn erasing_types_gives_what_the_compiler_gives() {
    let printed = |source: &str| {
        let allocator = Allocator::default();
        let mut program = parse::guarded(&allocator, source, Language::JavaScript).expect(source);
        program.body.retain(|statement| statement.span().size() > 1);
        Codegen::new().build(&program).code
    };
    for code in [
        "const s: number[] = ['é'].map((id: 'é', ...rest: any[]): number => f(id)!.n); g(s)",
        "const f = (a)\n: {\n b: 1 } => a",
        "let a: T\n(f)()",
        "f()\ninterface A { b: 1 }\n[1].map(f)\ntype B = 2\n`c`",
        "function f<T>(a: T = 1): a is T { return new Map<T, 1>(g?.<T>(a)) }",
        "f(a as unknown as T, `${b satisfies U}`, (c as any).d, e as T ?? 1)",
        "const a = b as T\nconst c = [1] as const;",
        "try { a!.b!++; a?.b!.c } catch (e: any) { (e as any).f = 1 }",
    ] {
        let (mut erased, mut compiled) = (code.to_owned(), code.to_owned());
        assert!(erase::types(&mut erased), "{code}");
        compile::to_javascript(&mut compiled, Language::TypeScript).expect(code);
        assert_eq!(printed(&erased), printed(&compiled));
        assert_eq!(erased.len(), code.len());
    }
}

#[test]
fn a_bad_escape_is_refused_also_where_the_parser_has_guessed() {
    for code in ["a<b\\nc<d<<e\nf!", "\\t<cn<<0n"] {
        assert!(Script::interpret(code).is_err(), "{code}");
        // The compiler may print the name without its escape.
        if let Ok(stored) = Script::compile(code) {
            assert!(parse::is_javascript(stored.source()), "{code}");
        }
    }
    assert!(Script::interpret("const a: string = '\\n'; a<b<<c").is_ok());
}

#[test]
fn what_cannot_just_be_erased_is_compiled() {
    for code in [
        "a as T + c",
        "a as T\n(f)()",
        "return <T,>\n(a) => a",
        "<T>a",
        "f<T>;",
        "enum E { A }",
        "class A { constructor(private a) {} }",
        "function f(a?) {}",
        "function f(this: T) {}",
        "function f(); function f() {}",
        "declare const a: T",
        "let a!: T",
    ] {
        assert!(!erase::types(&mut code.to_owned()), "{code}");
        let script = Script::interpret(&format!("let t: T;{code}")).expect(code);
        parse::guarded(&Allocator::default(), script.source(), Language::JavaScript).expect(code);
    }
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
