{{- range include "toolgate.pools" . | fromYamlArray }}
{{- $_ := set . "root" $ }}
{{- $values := .values }}
{{- if .createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .namespace }}
  labels:
    {{- include "toolgate.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
{{- $args := list "proxy"
  (printf "--gateway-namespace=%s" .namespace)
  (printf "--listen=%s:7777" $.Values.listenHost)
  (printf "--public-url=%s" .pool.publicUrl) }}
{{- with $values.tlsSecretName }}
{{- $args = concat $args (list "--tls-cert=/etc/toolgate/tls/tls.crt" "--tls-key=/etc/toolgate/tls/tls.key") }}
{{- $_ = set $values "volumes" (append $values.volumes (dict "name" "tls" "secret" (dict "secretName" .))) }}
{{- $_ = set $values "volumeMounts" (append $values.volumeMounts (dict "name" "tls" "mountPath" "/etc/toolgate/tls" "readOnly" true)) }}
{{- end }}
{{- $store := $values.credentialStore }}
{{- if and $store.valkey.enabled $store.urlSecretName }}
{{- fail (printf "pool %s: set only one of credentialStore.urlSecretName and credentialStore.valkey.enabled" .pool.name) }}
{{- else if $store.urlSecretName }}
{{- $url := include "toolgate.secretEnv" (dict "name" "TOOLGATE_CREDENTIAL_STORE" "secret" $store.urlSecretName "key" "url") }}
{{- $_ = set $values "env" (append $values.env (fromJson $url)) }}
{{- else if $store.valkey.enabled }}
{{- $secret := required (printf "pool %s: credentialStore.valkey.passwordSecretName must name a Secret" .pool.name) $store.valkey.passwordSecretName }}
{{- $password := include "toolgate.secretEnv" (dict "name" "VALKEY_PASSWORD" "secret" $secret "key" "password") | fromJson }}
{{- $url := dict "name" "TOOLGATE_CREDENTIAL_STORE" "value" (printf "redis://:$(VALKEY_PASSWORD)@%s-valkey:6379" .name) }}
{{- $_ = set $values "env" (concat $values.env (list $password $url)) }}
{{- include "toolgate.valkey" (set . "password" $password) }}
{{- end }}
{{- if $values.tracing.endpoint }}
{{- $_ = set $values "env" (concat $values.env (include "toolgate.tracingEnv" . | fromYamlArray)) }}
{{- end }}
{{- include "toolgate.workload" (set . "args" $args) }}
---
apiVersion: v1
kind: Service
{{ include "toolgate.metadata" . }}
  {{- with $values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  selector: {{- include "toolgate.selector" . | nindent 4 }}
  ports:
    - {name: mcp, port: {{ $values.service.port }}, targetPort: mcp, appProtocol: {{ ternary "http" "https" (empty $values.tlsSecretName) }}}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "toolgate.metadata" . }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .name }}}
  minReplicas: {{ $values.autoscaling.minReplicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $values.autoscaling.cpuPercent }}}
{{- end }}
{{- if $values.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "toolgate.metadata" . }}
  {{- with $values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $values.ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote $values.ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ .name }}, port: {name: mcp}}
{{- end }}
{{- if $values.httpRoute.enabled }}
{{- if not $values.httpRoute.parentRefs }}
{{- fail (printf "pool %s: proxy.httpRoute.parentRefs must name a Gateway" .pool.name) }}
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "toolgate.metadata" . }}
spec:
  {{- /* Defaults are spelled out, or Argo CD would show them as drift. */}}
  parentRefs:
    {{- range $values.httpRoute.parentRefs }}
    - {{ merge (deepCopy .) (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") | toJson }}
    {{- end }}
  {{- with $values.httpRoute.hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      backendRefs:
        - {group: "", kind: Service, name: {{ .name }}, port: {{ $values.service.port }}, weight: 1}
{{- end }}
{{- end }}
