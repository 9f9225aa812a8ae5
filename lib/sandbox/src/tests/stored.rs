//! The `script` and `handler` bodies of custom tools.

use super::*;
use crate::Topic;

#[test]
fn a_script_sees_input_and_rs_and_no_more() {
    let body = "return [rs.callTool('echo', input).content, typeof api, typeof ctx, typeof signal]";
    let run = Tools::default().invoke(&script(body), r#"{"id":9007199254740995}"#);
    let expected = r#"[{"id":"9007199254740995"},"undefined","undefined","undefined"]"#;
    assert_eq!(run.result.unwrap(), expected);
    assert_eq!(
        result("typeof ctx + typeof request"),
        r#""undefinedundefined""#
    );
}

#[test]
fn a_body_gives_only_what_it_returns() {
    for body in [
        "rs.callTool('echo', {secret: 1})",
        "function main() { return 1 }",
        "",
    ] {
        assert_eq!(
            Tools::default().invoke(&script(body), "{}").result.unwrap(),
            "null"
        );
    }
}

#[test]
fn a_body_may_use_the_names_of_globals_for_its_own_variables() {
    for name in ["api", "ctx", "request", "input", "signal"] {
        for declaration in ["const N = 7", "var N = 7", "N = 7", "let N: number = 7"] {
            let body = format!("{declaration}; return N").replace('N', name);
            for program in [script(&body), handler(&body)] {
                let run = Tools::default().invoke(&program, "{}");
                assert_eq!(run.result.unwrap(), "7", "{body}");
            }
        }
    }
}

#[test]
fn a_handler_finds_the_same_in_its_globals_and_its_argument() {
    let all = "[input.id, ctx.session.subject, ctx.client, transport, accessMode, request, \
               signal.aborted, requestId, correlationId, ctx.api.echo(input).content.id]";
    let names = "{input, ctx, transport, accessMode, request, signal, requestId, correlationId}";
    for body in [
        format!("return {all}"),
        format!("const two = (): number => 2; return async ({names}: Call) => {all}"),
        format!("return function (api) {{ const {names} = {{...api}}; return {all} }}"),
    ] {
        let run = Tools::default().invoke(&handler(&body), r#"{"id":7}"#);
        let expected = r#"[7,"ada",{"capabilities":{}},"stdio","user",null,false,1,"c1",7]"#;
        assert_eq!(run.result.unwrap(), expected, "{body}");
    }
}

#[test]
fn nothing_passes_from_one_run_of_a_program_to_the_next() {
    let program = handler(
        "const seen = [globalThis.n, ctx.n, [].n, input.n, ctx.session.n, signal.n];
         globalThis.n = ctx.n = Array.prototype.n = input.n = ctx.session.n = signal.n = 1;
         return seen.filter(Boolean)",
    );
    for _ in 0..3 {
        assert_eq!(
            Tools::default().invoke(&program, "{}").result.unwrap(),
            "[]"
        );
        assert!(program.bytecode.get().is_some());
    }
}

#[test]
fn errors_point_into_the_body_in_every_run() {
    for body in [
        "const a = 1;\n  missing(a)",
        "const a: number = 1;\n  missing(a)",
    ] {
        let program = handler(body);
        for _ in 0..2 {
            let error = Tools::default().invoke(&program, "{}").result.unwrap_err();
            assert!(error.to_string().contains("line 2, column 3"), "{error}");
        }
    }
}

#[test]
fn advice_fits_the_kind_of_body() {
    for (program, advice) in [
        (handler("ctx.api.ecko()"), "Did you mean ctx.api.echo?"),
        (handler("ctx.api.other()"), "Declare it in `tools`"),
        (handler("api.echo()"), "use `ctx.api`"),
        (handler("ctx.progress('half')"), "takes a number"),
        (handler("ctx.log('loud', 1)"), "takes a level"),
        (handler("await ctx.elicit('name?')"), "takes an object"),
        (script("fetch('/')"), "use `rs.callTool`"),
        (script("echo()"), r#"Did you mean rs.callTool("echo")?"#),
    ] {
        let error = Tools::default().invoke(&program, "{}").result.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn gathered_calls_of_a_handler_overlap() {
    let body = "return Promise.all([1, 2].map(async id => ctx.api.step({id}).content))";
    let tools = Tools::default();
    assert_eq!(tools.invoke(&handler(body), "{}").result.unwrap(), "[1,2]");
    assert_eq!(tools.events()[..2], ["<1", "<2"]);
}

#[test]
fn notices_reach_the_host_after_the_calls_before_them() {
    let body = "await Promise.resolve(); ctx.api.step({id: 1}); ctx.progress(1, 2, 'half'); ctx.progress(1.5);
                ctx.log('info', 'text')";
    let tools = Tools::default();
    tools.invoke(&handler(body), "{}").result.unwrap();
    let progress = |progress, total, message: Option<&str>| Notice::Progress {
        progress,
        total,
        message: message.map(str::to_owned),
    };
    let log = Notice::Log {
        level: "info".into(),
        data: r#""text""#.into(),
    };
    let notices = [
        progress(1.0, Some(2.0), Some("half")),
        progress(1.5, None, None),
        log,
    ];
    assert_eq!(tools.events()[..2], ["<1", "1>"]);
    assert_eq!(
        tools.events()[2..],
        notices.map(|notice| format!("{notice:?}"))
    );
}

#[test]
fn long_notices_are_cut_and_the_run_goes_on() {
    let body = "const text = 'é'.repeat(100000); ctx.progress(1, 2, text); ctx.log('info', {text}); return 1";
    let tools = Tools::default();
    assert_eq!(tools.invoke(&handler(body), "{}").result.unwrap(), "1");
    let [progress, log] = tools.events().try_into().unwrap();
    for notice in [progress, log] {
        assert!(notice.contains("éé…") && notice.len() < 20_000, "{notice}");
    }
}

#[test]
fn unanswered_questions_stall_a_run_once_its_calls_are_done() {
    let questions = "[ctx.elicit({message: 'm'}, 'known'), ctx.sample({}), ctx.roots()]";
    for wait in ["await Promise.all", "rs.awaitPromises"] {
        let body = format!(
            "setTimeout(() => {{}}, 50000); rs.callToolAsync('step', {{id: 1, ms: 20}});
             try {{ {wait}({questions}) }} catch {{}}"
        );
        let tools = Tools::default();
        assert_eq!(
            tools.invoke(&handler(&body), "{}").result,
            Err(Failure::Stalled)
        );
        let asked = [
            (Topic::Elicit, "known", r#"{"message":"m"}"#),
            (Topic::Sample, "sample-2", "{}"),
            (Topic::Roots, "roots-3", "{}"),
        ];
        let asked = asked.map(|(topic, key, params)| Question {
            topic,
            key: key.into(),
            params: params.into(),
        });
        assert_eq!(*tools.questions.lock().unwrap(), asked);
        assert_eq!(tools.events(), ["<1", "1>"]);
    }
    let program = handler("return (await ctx.elicit({}, 'known')).action");
    assert_eq!(
        Tools::default().invoke(&program, "{}").result.unwrap(),
        r#""accept""#
    );
}

#[test]
fn an_answer_comes_where_the_run_had_stalled_for_it() {
    let body = "const step = (id) => ctx.api.step({id});
                await Promise.all([ctx.elicit({}, 'known').then(() => step(3)), step(1).then(() => step(2))])";
    let tools = Tools::default();
    tools.invoke(&handler(body), "{}").result.unwrap();
    assert_eq!(tools.events(), ["<1", "1>", "<2", "2>", "<3", "3>"]);
}

#[test]
fn timers_fire_while_a_call_is_awaited() {
    let body = "return async ({ctx}) => {
        let ticks = 0; setTimeout(() => { ticks++; ctx.log('info', 'ticked') });
        await ctx.api.step({id: 1, until: 'ticked'}); return ticks }";
    assert_eq!(
        Tools::default()
            .invoke(&handler(body), "{}")
            .result
            .unwrap(),
        "1"
    );
}

#[test]
fn a_replay_repeats_chance_and_time() {
    let program = handler(
        "const start = Date.now(); let reads = 0;
         while (Date.now() < start + 3) reads++;
         return [Math.random(), start, reads, new Date(), performance.now()]",
    );
    let run = |seed, clock: &Clock| {
        let clock = Some(clock.clone());
        let tools = Tools {
            replay: Replay { seed, clock },
            ..Tools::default()
        };
        tools.invoke(&program, "{}").result.unwrap()
    };
    let clock = Clock::default();
    let first = run(2, &clock);
    assert_eq!(run(2, &Clock::replaying(clock.readings())), first);
    assert_ne!(run(4, &Clock::replaying(clock.readings())), first);
    assert_ne!(run(2, &Clock::default()), first);
}

#[test]
fn a_clock_records_only_so_much() {
    let clock = Clock::default();
    let times: Vec<_> = (0..1000).map(f64::from).collect();
    assert!(times.iter().all(|time| clock.read(*time) == *time));
    assert_eq!(clock.readings().len(), 256);
}
