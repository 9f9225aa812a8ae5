/* Groups functions by the crates in their symbols; the first pattern that matches counts.
 *
 * Linux maps code 64 KiB at a time. Left alone, the little that a call runs is spread over the whole
 * binary, and half of that becomes resident. A pattern that matches nothing does no harm. */
SECTIONS {
  .text.configuring : {
    *(.text.*serde_saphyr* .text.*granit_parser* .text.*clap_* .text.*toolgate_crds*)
    *(.text.*kube* .text.*k8s_openapi* .text.*toolgate_operator* .text.*toolgate_pool*)
    *(.text.*8commands* .text.*7console* .text.*9telemetry* .text.*toolgate3mcp* .text.*indicatif*)
    *(.text.*7openapi* .text.*7resolve* .text.*11description* .text.*schemars*)
  }
  .text.optional : {
    *(.text.*antlr4rust* .text.*_3cel* .text.*apollo_* .text.*prost* .text.*protox*)
    *(.text.*redis* .text.*opentelemetry* .text.*_2h2* .text.*_6rustls*)
    *(.text.*oxc_* .text.*toolgate_script* .text.*wasmtime* .text.*toolgate_sandbox*)
    *(.text.*7graphql* .text.*4grpc* .text.*catalog6search* .text.*12declarations* .text.*6filter*)
    *(.text.*7content* .text.*proxy6script* .text.*6custom* .text.*5pages* .text.*11elicitation*)
    *(.text.*5stdio* .text.*jsonwebtoken* .text.*prometheus* .text.*brotli* .text.*ruzstd*)
    *(.text.*zlib_rs* .text.*encoding_rs* .text.*icu_* .text.*num_bigint* .text.*fancy_regex*)
  }
  .text.calls : {
    *(.text.*hyper* .text.*_4http* .text.*httparse* .text.*_5bytes* .text.*_3mio*)
    *(.text.*toolgate_proxy* .text.*toolgate_outbound*)
    *(.text.*tokio*)
    *(.text.*regex_* .text.*aho_corasick*)
    *(.text.*jsonschema* .text.*referencing*)
    *(.text.*toolgate_catalog*)
    *(.text.*serde_json*)
    *(.text.*_8toolgate*)
  }
} INSERT BEFORE .text;
