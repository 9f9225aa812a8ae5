# For each alert: series in promtool's notation, a value a minute, and the labels of the one alert
# that fires after 40 minutes. Each case also holds series that come close, and must not fire.
ToolgateUnreachable:
  series:
    up{job="j",instance="dead"}: 1+0x9 0+0x40
    toolgate_build_info{job="j",instance="dead"}: 1+0x9 stale
    up{job="j",instance="alive"}: 1+0x50
    toolgate_build_info{job="j",instance="alive"}: 1+0x50
    up{job="foreign",instance="dead"}: 0+0x50
  fires: {job: j, instance: dead}
ToolgateNoLeader:
  series:
    toolgate_operator_leader{job="headless",instance="a"}: 0+0x50
    toolgate_operator_leader{job="led",instance="a"}: 0+0x50
    toolgate_operator_leader{job="led",instance="b"}: 1+0x50
  fires: {job: headless}
ToolgatePoolEmpty:
  series:
    toolgate_operator_proxies{job="j",pool="empty"}: 0+0x50
    toolgate_operator_proxies{job="j",pool="restarting"}: 2+0x37 0+0x5
  fires: {job: j, pool: empty}
ToolgateExpositionDown:
  series:
    toolgate_exposition_up{job="j",instance="a",exposition="half"}: 0+0x50
    toolgate_exposition_up{job="j",instance="b",exposition="half"}: 1+0x50
    toolgate_exposition_up{job="j",instance="a",exposition="well"}: 1+0x50
  fires: {job: j, exposition: half}
ToolgateResourcesNotReady:
  series:
    toolgate_operator_resources{job="j",kind="Service",ready="false"}: 1+0x50
    toolgate_operator_resources{job="j",kind="Exposition",ready="false"}: 0+0x50
    toolgate_operator_resources{job="j",kind="Exposition",ready="true"}: 3+0x50
  fires: {job: j, kind: Service}
ToolgateConfigurationStale:
  series:
    toolgate_configuration_timestamp_seconds{job="j",instance="stuck"}: 10+0x50
    process_start_time_seconds{job="j",instance="stuck"}: 0+0x50
    toolgate_configuration_timestamp_seconds{job="j",instance="current"}: 10+0x14 900+0x40
    process_start_time_seconds{job="j",instance="current"}: 0+0x50
    toolgate_configuration_timestamp_seconds{job="scaled",instance="old"}: 10+0x50
    process_start_time_seconds{job="scaled",instance="old"}: 0+0x50
    toolgate_configuration_timestamp_seconds{job="scaled",instance="new"}: _x15 910+0x40
    process_start_time_seconds{job="scaled",instance="new"}: _x15 900+0x40
  fires: {job: j, instance: stuck}
ToolgateBackendFailing:
  series:
    toolgate_backend_requests_total{job="j",exposition="dead",status="none"}: 0+2x50
    toolgate_backend_requests_total{job="j",exposition="dead",status="2xx"}: 0+2x50
    toolgate_backend_requests_total{job="j",exposition="busy",status="5xx"}: 0+2x50
    toolgate_backend_requests_total{job="j",exposition="busy",status="2xx"}: 0+100x50
    toolgate_backend_requests_total{job="j",exposition="misused",status="4xx"}: 0+100x50
    toolgate_backend_requests_total{job="j",exposition="once",status="5xx"}: 0+0x32 1+0x20
  fires: {job: j, exposition: dead}
ToolgateCallsSlow:
  series:
    toolgate_call_duration_seconds_bucket{job="j",exposition="slow",le="10"}: 0+8x50
    toolgate_call_duration_seconds_bucket{job="j",exposition="slow",le="30"}: 0+8x50
    toolgate_call_duration_seconds_bucket{job="j",exposition="slow",le="+Inf"}: 0+10x50
    toolgate_call_duration_seconds_bucket{job="j",exposition="quick",le="10"}: 0+99x50
    toolgate_call_duration_seconds_bucket{job="j",exposition="quick",le="30"}: 0+100x50
    toolgate_call_duration_seconds_bucket{job="j",exposition="quick",le="+Inf"}: 0+100x50
  fires: {job: j, exposition: slow}
ToolgateLimitHit:
  series:
    toolgate_limit_hits_total{job="j",exposition="e",limit="script_time"}: 0+5x50
    toolgate_limit_hits_total{job="j",exposition="e",limit="result_size"}: 0+1x50
  fires: {job: j, exposition: e, limit: script_time}
ToolgateIssuerUnreachable:
  series:
    toolgate_authentication_failures_total{job="j",exposition="cut",reason="invalid_jwks_uri"}: 0+1x50
    toolgate_authentication_failures_total{job="j",exposition="open",reason="invalid_token"}: 0+9x50
  fires: {job: j, exposition: cut}
ToolgateInternalErrors:
  series:
    toolgate_tool_calls_total{job="j",exposition="faulty",outcome="internal"}: 0+0x50
    toolgate_script_runs_total{job="j",exposition="faulty",outcome="internal"}: 0+0x37 1+0x10
    toolgate_script_runs_total{job="j",exposition="sloppy",outcome="exception"}: 0+9x50
  fires: {job: j, exposition: faulty}
ToolgateDescriptorsLow:
  series:
    process_open_fds{job="j",instance="full"}: 900+0x50
    process_max_fds{job="j",instance="full"}: 1024+0x50
    toolgate_build_info{job="j",instance="full"}: 1+0x50
    process_open_fds{job="foreign",instance="full"}: 900+0x50
    process_max_fds{job="foreign",instance="full"}: 1024+0x50
  fires: {job: j, instance: full}
ToolgateSpansLost:
  series:
    toolgate_spans_total{job="losing",outcome="dropped"}: 0+1x50
    toolgate_spans_total{job="well",outcome="exported"}: 0+9x50
    toolgate_spans_total{job="well",outcome="failed"}: 7+0x50
  fires: {job: losing}
