# What the official MCP conformance suite does not pass, by reason and revision. An entry is a whole
# scenario, or SCENARIO:CHECK. A warning counts as not passed.
#
# The suite expects the server to offer tools, prompts and resources of its own design. Those that a
# backend's answer can stand for are in tests/e2e/test_conformance.py.

- reason: Prompts are not built yet, so the suite's prompts cannot be declared.
  "2025-11-25": &prompts
    - prompts-get-embedded-resource
    - prompts-get-simple
    - prompts-get-with-args
    - prompts-get-with-image
  "2026-07-28": *prompts

- reason: Resources are not built yet, so the suite's resources cannot be declared.
  "2025-11-25":
    - resources-read-binary
    - resources-read-text
    - resources-subscribe
    - resources-templates-read
    - resources-unsubscribe
  "2026-07-28":
    - resources-read-binary
    - resources-read-text
    - resources-templates-read

- reason: Completion is for the arguments of prompts and resources. toolgate does not advertise it.
  "2025-11-25": [completion-complete]
  "2026-07-28": [completion-complete]

- reason: >-
    Needs a tool that returns several kinds of content at once or reports its progress. A backend
    call does neither, and custom tools are not built yet.
  "2025-11-25": &custom-results
    - tools-call-mixed-content
    - tools-call-with-progress
  "2026-07-28": *custom-results

- reason: toolgate sends no log messages to clients, and does not advertise that it does.
  "2025-11-25":
    - logging-set-level
    - tools-call-with-logging
  "2026-07-28":
    - server-stateless:sep-2575-server-no-log-without-loglevel

- reason: >-
    Needs a request from the server in the middle of a call. The client's answer may reach another
    replica, and replicas share no state, so toolgate sends none over HTTP.
  "2025-11-25":
    - elicitation-sep1034-defaults
    - elicitation-sep1330-enums
    - tools-call-elicitation
    - tools-call-sampling

- reason: >-
    Needs a tool or prompt that asks the client the suite's own questions. Custom tools and prompts
    are not built yet.
  "2026-07-28":
    - input-required-result-basic-elicitation
    - input-required-result-basic-list-roots
    - input-required-result-basic-sampling
    - input-required-result-capability-check
    - input-required-result-ignore-extra-params
    - input-required-result-missing-input-response
    - input-required-result-multi-round
    - input-required-result-multiple-input-requests
    - input-required-result-non-tool-request
    - input-required-result-request-state
    - input-required-result-result-type
    - input-required-result-tampered-state
    - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
    - server-stateless:sep-2575-missing-capability-http-400
    - server-stateless:sep-2575-server-rejects-undeclared-capability

- reason: >-
    Needs a tool whose schema keeps `$schema`, `$defs` or `x-mcp-header`. Generated schemas leave
    those out so that every client accepts them. Neither revision requires these scenarios.
  "2025-11-25": [json-schema-2020-12]
  "2026-07-28": [http-custom-header-server-validation, json-schema-2020-12]

- reason: The tasks extension is optional. toolgate does not advertise it.
  "2026-07-28":
    - tasks-capability-negotiation
    - tasks-dispatch-and-envelope
    - tasks-lifecycle
    - tasks-mrtr-composition
    - tasks-mrtr-input
    - tasks-request-headers
    - tasks-request-state-removal
    - tasks-required-task-error
    - tasks-wire-fields
