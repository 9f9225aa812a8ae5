//! Which calls overlap.

use super::*;

/// The arguments of a call that does not end before the second has started.
const WAITS_FOR_SECOND: &str = "{id, until: '<2'}";
/// Later calls are quicker, so those that overlap end in reverse.
const FIRST_IS_SLOWER: &str = "{id, ms: 90 - 30 * id}";

/// `s(id)` is a call, and `at(id)` its arguments.
#[track_caller]
fn events(arguments: &str, code: &str) -> String {
    let tools = Tools::default();
    let code = format!("const at = id => ({arguments}), s = id => api.step(at(id));\n{code}");
    let outcome = tools.run(&code).result;
    assert_eq!(
        outcome.is_err(),
        code.contains("throw"),
        "{code}: {outcome:?}"
    );
    tools.events.into_inner().unwrap().join(" ")
}

#[test]
fn gathered_calls_overlap() {
    for code in [
        "await Promise.all([s(1), s(2)])",
        "Promise.allSettled([1, 2].map(s))",
        "await Promise.all([1, 2].map(async id => (await s(id)).content))",
        "await Promise.all([1, 2].map(async id => s(id)))",
        "await Promise.all([1, 2].map(async id => api.step(at(id)).content))",
        "await Promise.all([1, 2].map(async (id: number) => { const r = api.step(at(id)); return r.ok }))",
        "const a = s(1), b = s(2); await Promise.all([a, b])",
        "const all = []; for (const id of [1, 2]) all.push(s(id)); await Promise.all(all)",
        "await Promise.all([1, 2].map(id => s(id).then(r => r.content)))",
        "await Promise.race([s(1), s(2)])",
        "await Promise.all([1, 2].map(id => rs.callToolAsync('step', at(id))))",
        "rs.awaitPromises([1, 2].map(id => rs.callToolAsync('step', at(id))))",
        "rs.awaitPromises(rs.callToolAsync('step', at(1)), rs.callToolAsync('step', at(2)))",
        "rs.callToolAsync('step', at(1)); s(2).ok",
    ] {
        let events = events(WAITS_FOR_SECOND, code);
        assert!(events.starts_with("<1 <2 "), "{code}");
    }
}

#[test]
fn plain_calls_stay_in_order() {
    for code in [
        "s(1); s(2)",
        "await Promise.resolve(); s(1); s(2); return 0",
        "await s(1); await s(2)",
        "await Promise.resolve(); await s(1); await s(2)",
        "s(1); await Promise.all([s(2)])",
        "const a = s(1), b = s(2); await a; await b",
        "const a = s(1), b = s(2); await b; await a",
        "await Promise.resolve(); const a = s(1), b = s(2); await b; await a",
        "const a = s(1), b = s(2); await Promise.resolve(); b.content",
        "s(1); await rs.callToolAsync('step', at(2))",
        "await Promise.resolve(); s(1); s(2); throw 0",
        "const all = []; await Promise.all([1, 2].map(async id => all.push(api.step(at(id)).ok)))",
        "const all = [], note = x => all.push(x); await Promise.all([1, 2].map(async id => note(api.step(at(id)).ok)))",
        "let sum = 0; await Promise.all([1, 2].map(async id => sum += api.step(at(id)).content))",
        "const all = []; await Promise.all([1, 2].map(async id => { all.push(api.step(at(id)).ok) }))",
    ] {
        assert_eq!(events(FIRST_IS_SLOWER, code), "<1 1> <2 2>", "{code}");
    }
}

#[test]
fn a_queued_call_reads_as_its_envelope() {
    let envelope = r#"{"ok":true,"status":200,"headers":{},"content":{},"error":null}"#;
    for code in [
        "api.echo()",
        "await api.echo()",
        "await Promise.resolve(); ({...api.echo(null)})",
        "await Promise.resolve(); JSON.parse(JSON.stringify(api.echo()))",
        "await Promise.resolve(); structuredClone(api.echo())",
        "rs.awaitPromises([api.echo()])[0]",
    ] {
        assert_eq!(result(code), envelope, "{code}");
    }
}

#[test]
fn the_clock_includes_a_queued_call() {
    let code = "await Promise.resolve(); const t = Date.now(); api.step({id: 1, ms: 30}); Date.now() - t >= 29";
    assert_eq!(result(code), "true");
}

#[test]
fn work_that_nobody_awaits_is_finished_or_reported() {
    let code =
        "const out = []; [1, 2].forEach(async id => out.push((await api.step({id})).content)); out";
    assert_eq!(result(code).len(), "[1,2]".len());
    assert_eq!(
        result("({a: rs.callToolAsync('step', {id: 3}).then(r => r.content)})"),
        r#"{"a":3}"#
    );
    assert!(
        failure("(async () => { throw Error('lost') })(); 1")
            .to_string()
            .starts_with("lost")
    );
    assert_eq!(failure("await new Promise(() => {})"), Failure::Stalled);
    assert!(
        failure("[new Promise(() => {})]")
            .to_string()
            .contains("`await` is missing")
    );
}

#[test]
fn scripts_in_a_crowd_keep_their_state_while_they_wait() {
    let (sandbox, tools) = (Sandbox::new(Capacity::default()), Tools::default());
    let limits = Limits {
        timeout: PATIENCE,
        ..Limits::default()
    };
    let program = script(
        "const kept = Array.from({length: input.id * 40}, (_, n) => `${n}`);
         const first = rs.callTool('step', {id: input.id}).content;
         await new Promise(done => setTimeout(done, 1));
         return first + kept.filter((text, n) => text == n).length",
    );
    let runs =
        (0..110).map(|id| sandbox.invoke(&program, json!({"id": id}).to_string(), &limits, &tools));
    for (id, run) in block_on(futures_util::future::join_all(runs))
        .into_iter()
        .enumerate()
    {
        assert_eq!(run.result, Ok((id * 41).to_string()));
    }
}
