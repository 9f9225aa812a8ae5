//! Timeouts and cancellation, as a handler's `signal` shows them.

use super::*;

const WAITS: [&str; 5] = [
    "ctx.api.step({id: 1, ms: 50000}).ok",
    "await Promise.all([ctx.api.step({id: 1, ms: 50000})])",
    "await new Promise(done => setTimeout(done, 50000))",
    "await new Promise(() => {})",
    "while (!signal.aborted) {}",
];

/// Runs a body that raises an alert.
fn cancel(body: &str) -> (Run, Tools) {
    let tools = Tools::default();
    (tools.invoke(&handler(body), "{}"), tools)
}

#[test]
fn a_listener_is_woken_from_any_wait_and_may_call_tools() {
    for wait in WAITS {
        let (run, tools) = cancel(&format!(
            "const dropped = () => console.log('dropped');
             signal.addEventListener('abort', dropped);
             signal.removeEventListener('abort', dropped);
             signal.onabort = (event) => console.log(event.type, event.target.reason.name);
             signal.addEventListener('abort', () => void ctx.api.step({{id: 2}}));
             ctx.log('alert', 0); {wait}; return 1"
        ));
        assert_eq!(run.result, Err(Failure::Cancelled), "{wait}");
        assert_eq!(run.logs, "abort AbortError", "{wait}");
        assert!(
            tools.events().ends_with(&["<2".into(), "2>".into()]),
            "{wait}"
        );
    }
}

#[test]
fn an_async_listener_finishes_after_the_handler_has() {
    let (_, tools) = cancel(
        "signal.onabort = async () => { for (const id of [2, 3]) await ctx.api.step({id}) };
         await ctx.api.step({id: 1, ms: 50000, alert: true}); signal.throwIfAborted()",
    );
    assert_eq!(tools.events().last().unwrap(), "3>");
}

#[test]
fn a_blocked_call_says_that_it_was_aborted_and_queued_ones_never_start() {
    let (run, tools) = cancel(
        "await Promise.resolve(signal); ctx.api.step({id: 1, ms: 50000, alert: true});
         const {ok, error} = ctx.api.step({id: 2}); console.log(ok, error.message)",
    );
    assert!(
        run.logs.starts_with("false The call was aborted"),
        "{}",
        run.logs
    );
    assert_eq!(tools.events(), ["<1"]);
}

#[test]
fn a_handler_that_ignores_the_signal_stops_at_once() {
    let (run, tools) =
        cancel("ctx.api.step({id: 1, ms: 50000, alert: true}); ctx.api.step({id: 2})");
    assert_eq!(run.result, Err(Failure::Cancelled));
    assert_eq!(tools.events(), ["<1"]);
}

#[test]
fn only_a_handler_that_has_seen_the_abort_may_still_call() {
    let slow = "signal.throwIfAborted(); ctx.api.step({id: 1, ms: 50000, alert: true}).ok";
    for start in ["", "await Promise.resolve();"] {
        let (_, tools) = cancel(&format!("{start} {slow}; ctx.api.step({{id: 2}})"));
        assert_eq!(tools.events(), ["<1"]);
        let (_, tools) = cancel(&format!(
            "{start} {slow}; if (signal.aborted) ctx.api.step({{id: 2}})"
        ));
        assert_eq!(tools.events(), ["<1", "<2", "2>"]);
    }
}

#[test]
fn the_grace_ends_and_the_outcome_is_the_timeout() {
    let body = "while (!signal.aborted) {} console.log(signal.reason.name); for (;;) {}";
    let (program, tools) = (handler(body), Tools::default());
    // The engine must have started before the time does.
    result("1");
    let limits = Limits {
        timeout: Duration::from_secs(2),
        ..Limits::default()
    };
    let run = block_on(SANDBOX.invoke(&program, "{}".into(), &limits, &tools));
    assert_eq!(run.result, Err(Failure::Timeout(limits.timeout)));
    assert_eq!(run.logs, "TimeoutError");
}

#[test]
fn calls_that_linger_get_the_grace() {
    let tools = Tools {
        lingers: true,
        ..Tools::default()
    };
    let body = "ctx.api.step({id: 1, ms: 30, alert: true}); ctx.api.step({id: 2})";
    assert_eq!(
        tools.invoke(&handler(body), "{}").result,
        Err(Failure::Cancelled)
    );
    assert_eq!(tools.events(), ["<1", "1>"]);
}

#[test]
fn a_run_whose_shared_time_is_over_starts_nothing() {
    let tools = Tools {
        deadline: Some(Instant::now() - Duration::from_secs(1)),
        ..Tools::default()
    };
    let run = tools.invoke(&handler("ctx.api.step({id: 1})"), "{}");
    assert_eq!(run.result, Err(Failure::Timeout(PATIENCE)));
    assert!(tools.events().is_empty());
}
