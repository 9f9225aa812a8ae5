{{/* A pool's OTEL_* variables, as a YAML list, less those that its own `env` sets. */}}
{{- define "toolgate.tracingEnv" }}
{{- $tracing := .values.tracing }}
{{- $attributes := list }}
{{- $ours := dict "k8s.namespace.name" .namespace "k8s.deployment.name" .name "toolgate.pool" .pool.name }}
{{- range $key, $value := mergeOverwrite $ours $tracing.resourceAttributes }}
{{- $attributes = append $attributes (printf "%s=%s" $key (urlquery $value | replace "+" "%20")) }}
{{- end }}
{{- $env := list
  (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" $tracing.endpoint)
  (dict "name" "OTEL_EXPORTER_OTLP_PROTOCOL" "value" $tracing.protocol)
  (dict "name" "OTEL_TRACES_SAMPLER" "value" "parentbased_traceidratio")
  (dict "name" "OTEL_TRACES_SAMPLER_ARG" "value" (toString $tracing.sampleRatio))
  (dict "name" "OTEL_RESOURCE_ATTRIBUTES" "value" (join "," $attributes)) }}
{{- with $tracing.headersSecretName }}
{{- $headers := include "toolgate.secretEnv" (dict "name" "OTEL_EXPORTER_OTLP_HEADERS" "secret" . "key" "headers") }}
{{- $env = append $env (fromJson $headers) }}
{{- end }}
{{- $given := list }}
{{- range .values.env }}
{{- $given = append $given .name }}
{{- end }}
{{- range $env }}
{{- if not (has .name $given) }}
- {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
