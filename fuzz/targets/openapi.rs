#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolgate_checks::description(input));

toolgate_checks::mutate_as_json!();
