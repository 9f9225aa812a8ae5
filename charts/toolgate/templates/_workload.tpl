{{/* What the operator and each pool both have. The workload also holds `args`. */}}
{{- define "toolgate.workload" }}
{{- $chart := .root.Values }}
{{- $values := .values }}
{{- $selector := include "toolgate.selector" . }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "toolgate.metadata" . }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "toolgate.metadata" . }}
spec:
  {{- if not (or (kindIs "invalid" $values.replicas) (dig "autoscaling" "enabled" false $values)) }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "toolgate.labels" . | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      # Links to a Service called toolgate would set TOOLGATE_* variables.
      enableServiceLinks: false
      securityContext: {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- range $field := list "terminationGracePeriodSeconds" "priorityClassName" "nodeSelector" "tolerations" "affinity" "volumes" }}
      {{- with get $values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- include "toolgate.pullSecrets" .root }}
      {{- with $values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .component }}
          {{- if $chart.image.digest }}
          image: "{{ $chart.image.repository }}@{{ $chart.image.digest }}"
          {{- else }}
          image: "{{ $chart.image.repository }}:{{ $chart.image.tag | default .root.Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ $chart.image.pullPolicy }}
          {{- $common := list (printf "--admin-listen=%s:9777" $chart.listenHost) (printf "--log-level=%s" $chart.logLevel) (printf "--log-format=%s" $chart.logFormat) }}
          args: {{- concat .args $common $values.extraArgs | toYaml | nindent 12 }}
          {{- range $field := list "env" "envFrom" "resources" "volumeMounts" }}
          {{- with get $values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          ports:
            - {name: admin, containerPort: 9777}
            {{- if .pool }}
            - {name: mcp, containerPort: 7777}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $values.drainDelaySeconds }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "toolgate.metadata" . }}
spec:
  maxUnavailable: {{ $values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- if $values.networkPolicy.enabled }}
{{- $policy := $values.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "toolgate.metadata" . }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: admin}]
      {{- with $policy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if .pool }}
    - ports: [{port: mcp}]
      {{- with $policy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if $chart.serviceMonitor.enabled }}
{{- $metrics := dict "root" .root "namespace" .namespace "name" (printf "%s-metrics" .name) "component" (printf "%s-metrics" .component) }}
---
# Apart from the MCP Service, which may be a load balancer.
apiVersion: v1
kind: Service
{{ include "toolgate.metadata" $metrics }}
spec:
  clusterIP: None
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: admin, port: 9777, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "toolgate.metadata" . }}
  {{- with $chart.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "toolgate.selector" $metrics | nindent 6 }}
  endpoints:
    - {port: admin, interval: {{ quote $chart.serviceMonitor.interval }}}
{{- end }}
{{- end }}

{{- define "toolgate.pullSecrets" }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
{{- end }}
