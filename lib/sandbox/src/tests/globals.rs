//! What a script finds around it.

use super::*;

#[track_caller]
fn holds(checks: &[&str]) {
    for check in checks {
        assert_eq!(result(check), "true", "{check}");
    }
}

#[test]
fn api_is_frozen_and_lists_its_tools() {
    assert_eq!(
        result("Object.keys(api)"),
        r#"["data","text","echo","step"]"#
    );
    holds(&[
        "api.echo === api.echo && 'echo' in api && Object.isFrozen(api)",
        "api.nope === undefined && !('nope' in api) && api.hasOwnProperty('echo')",
        "api.echo = 1; api.more = 1; delete api.data; [api.echo, api.data].every(f => typeof f == 'function') && !api.more",
        "const {echo} = api; echo({a: 1}).content.a === 1",
    ]);
    assert!(
        failure("api.ecko()")
            .to_string()
            .contains("Did you mean api.echo?")
    );
    assert!(
        failure("echo()")
            .to_string()
            .contains("Did you mean api.echo?")
    );
}

#[test]
fn urls_follow_the_standard() {
    holds(&[
        "new URL('../b?x=1#h', 'https://é.example:443/a/c/d').href === 'https://xn--9ca.example/a/b?x=1#h'",
        "const u = new URL('http://a/?p=1'); u.searchParams.set('p', 'a b&'); u.searchParams.append('q', 2); u.search === '?p=a+b%26&q=2'",
        "const u = new URL('http://a/'), p = u.searchParams; u.search = 'n=%C3%A9'; u.port = 'x'; u.pathname = 'a b'; p.get('n') === 'é' && `${u}` === 'http://a/a%20b?n=%C3%A9'",
        "!URL.canParse('/a') && URL.parse('/a') === null && JSON.stringify(new URL('a:b')) === '\"a:b\"'",
        "try { new URL('nope') } catch (e) { e instanceof TypeError }",
        "const p = new URLSearchParams({b: 1, a: [2, 3]}); p.sort(); `${p}` === 'a=2%2C3&b=1' && p.size === 2",
        "const p = new URLSearchParams('?a=1&a=2&b'); p.delete('a', 1); JSON.stringify([...p]) === '[[\"a\",\"2\"],[\"b\",\"\"]]'",
    ]);
}

#[test]
fn text_is_encoded_and_decoded() {
    holds(&[
        "new TextEncoder().encode('é😀\\ud800').join() === '195,169,240,159,152,128,239,191,189'",
        "new TextDecoder().decode(new Uint8Array([239, 187, 191, 97, 255])) === 'a\\ufffd'",
        "const d = new TextDecoder(), b = new TextEncoder().encode('a😀'); d.decode(b.slice(0, 3), {stream: true}) + d.decode(b.slice(3)) === 'a😀'",
        "try { new TextDecoder('utf-8', {fatal: true}).decode(new Uint8Array([255])) } catch (e) { e instanceof TypeError }",
        "new TextDecoder().decode() === '' && btoa('é') === '6Q==' && atob('6Q==') === 'é'",
    ]);
}

#[test]
fn structured_clones_keep_types_and_cycles() {
    holds(&[
        "const a = {d: new Date(5), m: new Map([[1, new Set([2])]]), b: new Uint8Array([3])}; a.a = a; const c = structuredClone(a); c !== a && c.a === c && +c.d === 5 && c.m.get(1).has(2) && c.b[0] === 3 && c.b.buffer !== a.b.buffer",
        "try { structuredClone({f() {}}) } catch (e) { e.name === 'DataCloneError' }",
    ]);
}

#[test]
fn names_sort_as_in_a_dictionary() {
    let code = "['Zoe', 'émile', 'Eva', 'adam', 'eva'].sort((a, b) => a.localeCompare(b)).join()";
    assert_eq!(result(code), r#""adam,émile,eva,Eva,Zoe""#);
    holds(&[
        "'v9'.localeCompare('v10', 'en', {numeric: true}) < 0 && 'v9'.localeCompare('v10') > 0",
    ]);
}

#[test]
fn numbers_and_dates_follow_their_format_options_or_refuse_them() {
    let date = "new Date('2024-03-05T14:07:09Z')";
    for (code, expected) in [
        ("(1234567.8915).toLocaleString()", "1,234,567.892"),
        (
            "Intl.NumberFormat('en-US', {style: 'currency', currency: 'USD'}).format(-1234.5)",
            "-$1,234.50",
        ),
        ("(0.256).toLocaleString('en', {style: 'percent'})", "26%"),
        ("(1.5e-7).toLocaleString()", "0"),
        ("D.toLocaleString()", "3/5/2024, 2:07:09 PM"),
        ("D.toLocaleDateString([], {weekday: 'long'})", "Tuesday"),
        (
            "D.toLocaleString('default', {month: 'short', year: 'numeric', timeZone: 'UTC'})",
            "Mar 2024",
        ),
        ("['b', 'A'].sort(new Intl.Collator().compare).join()", "A,b"),
    ] {
        let code = code.replace("D.", &format!("{date}."));
        assert_eq!(result(&code), format!("{expected:?}"), "{code}");
    }
    for arguments in ["'en-GB'", "'en', {timeZone: 'Asia/Tokyo'}"] {
        let error = failure(&format!("{date}.toLocaleDateString({arguments})")).to_string();
        assert!(error.contains("is not supported"), "{error}");
    }
}

#[test]
fn common_mistakes_are_explained() {
    for (code, advice) in [
        ("api.echo().map(String)", "the answer is in `content`"),
        ("api.echo().data.length", "the answer is in `content`"),
        ("api.ec.list()", "Did you mean api.echo?"),
        ("api.ec-ho()", "Did you mean api.echo?"),
        ("rs.fail({message: 'gone'})", r#""message":"gone""#),
        ("rs.fail([1])", r#""message":"[1]""#),
    ] {
        let error = failure(code).to_string();
        assert!(error.contains(advice), "{code}: {error}");
    }
    let run = Tools::default().run("console.count(); void setTimeout(() => {}, 50000)");
    assert!(run.logs.starts_with("default: 1\n[warn] The script ended"));
    assert_eq!(result("new Map([['a', 1]]).keys()"), r#"["a"]"#);
}

#[test]
fn timers_fire_in_order_and_do_not_outlast_the_script() {
    let code = "const seen = []; setTimeout(() => seen.push('never'), 50000);
        clearTimeout(setTimeout(() => seen.push('cleared')));
        await new Promise(done => { setTimeout(n => seen.push(n), 1, 'early'); setTimeout(done, 40) }); seen";
    assert_eq!(result(code), r#"["early"]"#);
}

#[test]
fn results_are_json_that_loses_nothing() {
    let code = r#"[undefined, NaN, -0, () => 1, {a: undefined, b: new Date(0)}, new String("\n\ud800é😀\x01")]"#;
    let expected = r#"[null,null,0,null,{"b":"1970-01-01T00:00:00.000Z"},"\n\ud800é😀\u0001"]"#;
    assert_eq!(result(code), expected);
    assert_eq!(result("[new Map([['a', new Set([1])]])]"), r#"[{"a":[1]}]"#);
    assert!(
        failure("const a = []; a.push(a); a")
            .to_string()
            .contains("circular")
    );
}

#[test]
fn the_console_prints_values_as_they_were() {
    let code = "const a = {n: 1}; console.log('a', a, [undefined], undefined, null, 2n); a.a = a;
        console.error(new TypeError('x')); console.log('%s of %d', 'one', 2, a)";
    let expected = "a {\"n\":1} [null] undefined null 2\n[error] TypeError: x\n\
        one of 2 [a circular reference cannot be written as JSON]";
    assert_eq!(Tools::default().run(code).logs, expected);
}

#[test]
fn what_a_script_puts_in_built_in_objects_outlives_collections_but_not_the_run() {
    let code = "const hosts = [globalThis, Math, Array.prototype, Object.keys, console];
        const weak = new WeakMap(), before = hosts.map(host => 'k0' in host);
        for (const host of hosts) {
          for (let n = 0; n < 3000; n++) host['k' + n] = {n, host};
          for (let n = 1; n < 2990; n++) delete host['k' + n];
          weak.set(host, {text: 'kept'.repeat(200)});
        }
        delete globalThis.URL;
        for (let n = 0; n < 40000; n++) { const cycle = {pad: Array(50).fill(Math)}; cycle.self = cycle }
        return !before.includes(true) && hosts.every(host =>
          host.k0.host === host && host.k2999.n === 2999 && weak.get(host).text.length === 800)";
    for _ in 0..2 {
        assert_eq!(result(code), "true");
    }
}

#[test]
fn each_run_has_its_own_randomness() {
    assert_ne!(result("Math.random()"), result("Math.random()"));
}

#[test]
fn a_run_reports_its_peak_memory() {
    let peak = |code| Tools::default().run(code).peak_pages;
    assert!(peak("1") < 32);
    assert!((64..96).contains(&peak("new Uint8Array(4 << 20).length")));
}
