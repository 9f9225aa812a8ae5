# A Prometheus rule file. docs/telemetry.md says what to do about each alert.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateUnreachable
        expr: up == 0 and on (job, instance) last_over_time(toolgate_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot be scraped at {{ $labels.instance }}."
      - alert: ToolgateNoLeader
        expr: max by (job) (toolgate_operator_leader) == 0 or absent(toolgate_operator_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so changes and revocations do not reach the proxies.
      - alert: ToolgatePoolEmpty
        expr: max by (job, pool) (toolgate_operator_proxies) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} has no live proxy."
      - alert: ToolgateExpositionDown
        expr: min by (job, exposition) (toolgate_exposition_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Exposition {{ $labels.exposition }} answers 503."
      - alert: ToolgateResourcesNotReady
        expr: max by (job, kind) (toolgate_operator_resources{ready="false"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} resources of kind {{ $labels.kind }} are not ready."
      - alert: ToolgateConfigurationStale
        # The load at a proxy's start is no change that others could have missed.
        expr: |
          toolgate_configuration_timestamp_seconds + 300
            < on (job) group_left max by (job) (
              toolgate_configuration_timestamp_seconds
                and on (job, instance) (toolgate_configuration_timestamp_seconds - process_start_time_seconds > 300)
            )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Proxy {{ $labels.instance }} has missed a change that others of {{ $labels.job }} have loaded."
      - alert: ToolgateBackendFailing
        expr: |
          (sum by (job, exposition) (increase(toolgate_backend_requests_total{status=~"5xx|none"}[10m])) >= 5)
            / sum by (job, exposition) (increase(toolgate_backend_requests_total[10m]))
            > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backend of {{ $labels.exposition }} fails {{ $value | humanizePercentage }} of its requests."
      - alert: ToolgateCallsSlow
        expr: |
          histogram_quantile(0.95, sum by (job, exposition, le) (rate(toolgate_call_duration_seconds_bucket[10m])))
            > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One call in twenty of {{ $labels.exposition }} takes more than 10 s."
      - alert: ToolgateLimitHit
        expr: sum by (job, exposition, limit) (increase(toolgate_limit_hits_total[10m])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Callers of {{ $labels.exposition }} keep meeting the limit {{ $labels.limit }}."
      - alert: ToolgateIssuerUnreachable
        expr: |
          sum by (job, exposition) (increase(toolgate_authentication_failures_total{reason="invalid_jwks_uri"}[10m]))
            > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.exposition }} cannot read its issuer's keys, and refuses callers."
      - alert: ToolgateInternalErrors
        expr: |
          sum by (job, exposition) (increase(toolgate_tool_calls_total{outcome="internal"}[10m])) > 0
            or sum by (job, exposition) (increase(toolgate_script_runs_total{outcome="internal"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Calls of {{ $labels.exposition }} fail inside toolgate."
      - alert: ToolgateDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) toolgate_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors."
      - alert: ToolgateSpansLost
        expr: sum by (job) (increase(toolgate_spans_total{outcome=~"failed|dropped"}[10m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Spans of {{ $labels.job }} do not reach the collector."
