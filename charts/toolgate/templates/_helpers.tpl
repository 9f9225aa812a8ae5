{{/*
Most templates take a workload: a dictionary with `root`, `name`, `namespace`, `component` and
`values`. That of a pool also has `pool`, the pool as the operator is told of it.
*/}}

{{- define "toolgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-toolgate" .Release.Name) (contains "toolgate" .Release.Name) -}}
{{- $name | trunc 27 | trimSuffix "-" -}}
{{- end }}

{{- define "toolgate.operator" -}}
name: {{ include "toolgate.name" . }}-operator
namespace: {{ .Release.Namespace | quote }}
component: operator
values: {{ toJson .Values.operator }}
{{- end }}

{{/* The workloads of all pools, as a YAML list. */}}
{{- define "toolgate.pools" -}}
{{- $taken := dict .Release.Namespace "the operator" }}
{{- range $name, $pool := .Values.pools }}
{{- $namespace := $pool.namespace | default (printf "%s-%s" $.Release.Namespace $name) }}
{{- if hasKey $taken $namespace }}
{{- fail (printf "pools.%s.namespace: %s is the namespace of %s; proxies read all the Secrets in theirs, so give the pool its own" $name $namespace (get $taken $namespace)) }}
{{- end }}
{{- $_ := set $taken $namespace (printf "pool %s" $name) }}
{{- if and (gt (len $.Values.pools) 1) (not $pool.labels) }}
{{- fail (printf "pools.%s.labels: with several pools each needs a label, or every GatewayGroup would select it" $name) }}
{{- end }}
{{- $values := mergeOverwrite (deepCopy $.Values.proxy) ($pool.proxy | default dict) }}
{{- $workload := printf "%s-proxy-%s" (include "toolgate.name" $) $name }}
{{- $url := printf "%s://%s.%s.svc:%v" (ternary "http" "https" (empty $values.tlsSecretName)) $workload $namespace $values.service.port }}
{{- if $values.ingress.enabled }}
{{- $host := required (printf "pool %s: proxy.ingress.host is needed for an Ingress" $name) $values.ingress.host }}
{{- $url = printf "%s://%s" (ternary "http" "https" (empty $values.ingress.tlsSecretName)) $host }}
{{- end }}
- name: {{ $workload }}
  namespace: {{ $namespace | quote }}
  createNamespace: {{ dig "createNamespace" true $pool }}
  component: proxy
  values: {{ toJson $values }}
  pool:
    name: {{ $name | quote }}
    namespace: {{ $namespace | quote }}
    namespaces: {{ toJson $pool.namespaces }}
    default: {{ $pool.default | default false }}
    labels: {{ $pool.labels | default dict | toJson }}
    publicUrl: {{ $pool.publicUrl | default $url | quote }}
    env: {{ $pool.env | default dict | toJson }}
{{- end }}
{{- end }}

{{/* An environment variable called `name`, from `key` of `secret`. */}}
{{- define "toolgate.secretEnv" -}}
{{ dict "name" .name "valueFrom" (dict "secretKeyRef" (dict "name" .secret "key" .key)) | toJson }}
{{- end }}

{{- define "toolgate.selector" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "toolgate.labels" -}}
{{ include "toolgate.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
{{- end }}

{{- define "toolgate.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
{{- end }}

{{/*
A role with `rules` for the ServiceAccount of the workload `for`: in `namespace`, or without one in
the whole cluster.
*/}}
{{- define "toolgate.role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := include "toolgate.metadata" (dict "root" .for.root "component" .for.component "name" .name "namespace" .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .for.name }}, namespace: {{ quote .for.namespace }}}
{{- end }}
