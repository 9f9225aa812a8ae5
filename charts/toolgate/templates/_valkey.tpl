{{/* The credential store of a pool. The workload also holds `password`, an environment variable. */}}
{{- define "toolgate.valkey" }}
{{- $values := .values.credentialStore.valkey }}
{{- $valkey := dict "root" .root "namespace" .namespace "name" (printf "%s-valkey" .name) "component" "valkey" }}
{{- $selector := include "toolgate.selector" $valkey }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "toolgate.metadata" $valkey }}
spec:
  # Two at once would each hold half of the credentials.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{- toYaml .values.podSecurityContext | nindent 8 }}
      {{- include "toolgate.pullSecrets" .root }}
      containers:
        - name: valkey
          image: {{ quote $values.image }}
          command: [valkey-server]
          args: [--requirepass, $(VALKEY_PASSWORD), --save, "", --maxmemory, {{ quote $values.maxMemory }}, --maxmemory-policy, volatile-ttl]
          env: [{{ toJson .password }}]
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
{{ include "toolgate.metadata" $valkey }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "toolgate.metadata" $valkey }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "toolgate.selector" . | nindent 14 }}
{{- end }}
