{{- $operator := set (include "toolgate.operator" . | fromYaml) "root" . }}
{{- $pools := list }}
{{- range include "toolgate.pools" . | fromYamlArray }}
{{- $pools = append $pools .pool }}
{{- end }}
{{- $config := dict "pools" $pools "organizations" .Values.organizations | toYaml }}
apiVersion: v1
kind: ConfigMap
{{ include "toolgate.metadata" $operator }}
data:
  pools.yaml: | {{- $config | nindent 4 }}

{{- $args := list "operator" "--pools=/etc/toolgate/pools.yaml" (printf "--leader-namespace=%s" .Release.Namespace) }}
{{- with .Values.operator.watchNamespaces }}
{{- $args = append $args (printf "--watch-namespaces=%s" (join "," .)) }}
{{- end }}
{{- $values := $operator.values }}
{{- $_ := set $values "volumes" (append $values.volumes (dict "name" "pools" "configMap" (dict "name" $operator.name))) }}
{{- $_ = set $values "volumeMounts" (append $values.volumeMounts (dict "name" "pools" "mountPath" "/etc/toolgate" "readOnly" true)) }}
{{- /* The operator reads the file once, so a change has to restart it. */}}
{{- $_ = set $values.podAnnotations "checksum/pools" (sha256sum $config) }}
{{- include "toolgate.workload" (set $operator "args" $args) }}
