{{- $name := include "toolgate.name" . }}
{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- $group := first (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $unknown := $values.disabled }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $values.disabled) }}
{{- $rules = append $rules (set . "labels" (mergeOverwrite .labels $values.alertLabels)) }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabled: there is no alert called %s" (join ", " .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "toolgate.metadata" (dict "root" . "component" "monitoring" "name" $name "namespace" ($values.namespace | default .Release.Namespace)) }}
  {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
{{- $values := .Values.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "toolgate.metadata" (dict "root" . "component" "monitoring" "name" (printf "%s-dashboard" $name) "namespace" ($values.namespace | default .Release.Namespace)) }}
  {{- with $values.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  toolgate.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
