{{- define "toolgate.rules.tenant" }}
- apiGroups: [reshapr.io]
  resources: [services, configurationplans, expositions, gatewaygroups, secretsources]
  verbs: [list, watch]
- apiGroups: [reshapr.io]
  resources: [customtools, toolsoutputfilters, prompts, resources, skills]
  verbs: [list, watch]
- apiGroups: [reshapr.io]
  resources: [services/status, configurationplans/status, expositions/status, gatewaygroups/status, secretsources/status]
  verbs: [update]
- apiGroups: [reshapr.io]
  resources: [customtools/status, toolsoutputfilters/status, prompts/status, resources/status, skills/status]
  verbs: [update]
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
# It creates the Secrets of generated API keys, and can change none.
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{- define "toolgate.rules.leader" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [toolgate-operator], verbs: [get, update]}
{{- end }}

{{- define "toolgate.rules.publisher" }}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, update, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, delete]}
{{- end }}

{{- define "toolgate.rules.proxy" }}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete]}
{{- end }}

{{- $operator := set (include "toolgate.operator" . | fromYaml) "root" . }}
{{- range .Values.operator.watchNamespaces | default (list "") }}
{{- include "toolgate.role" (dict "for" $operator "name" $operator.name "namespace" . "rules" (include "toolgate.rules.tenant" $)) }}
{{- end }}
{{- include "toolgate.role" (dict "for" $operator "name" (printf "%s-leader" $operator.name) "namespace" $operator.namespace "rules" (include "toolgate.rules.leader" $)) }}
{{- range include "toolgate.pools" . | fromYamlArray }}
{{- include "toolgate.role" (dict "for" $operator "name" (printf "%s-publisher" $operator.name) "namespace" .namespace "rules" (include "toolgate.rules.publisher" $)) }}
{{- include "toolgate.role" (dict "for" (set . "root" $) "name" .name "namespace" .namespace "rules" (include "toolgate.rules.proxy" $)) }}
{{- end }}

{{- if .Values.rbac.aggregate }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolgate.name" . }}-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [reshapr.io]
    resources: [services, configurationplans, expositions, gatewaygroups, secretsources,
      customtools, toolsoutputfilters, prompts, resources, skills]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "toolgate.name" . }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # A SecretSource may hold a credential, so viewers do not see those.
  - apiGroups: [reshapr.io]
    resources: [services, configurationplans, expositions, gatewaygroups,
      customtools, toolsoutputfilters, prompts, resources, skills]
    verbs: [get, list, watch]
{{- end }}
