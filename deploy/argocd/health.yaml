# Teaches Argo CD the health of toolgate's kinds:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.reshapr.io_Service: &health |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the toolgate operator"}
    end
    local health = {READY = "Healthy", ERROR = "Degraded"}
    return {status = health[status.status] or "Progressing", message = status.message}
  resource.customizations.health.reshapr.io_ConfigurationPlan: *health
  resource.customizations.health.reshapr.io_Exposition: *health
  resource.customizations.health.reshapr.io_GatewayGroup: *health
  resource.customizations.health.reshapr.io_SecretSource: *health
  resource.customizations.health.reshapr.io_CustomTools: *health
  resource.customizations.health.reshapr.io_ToolsOutputFilters: *health
  resource.customizations.health.reshapr.io_Prompts: *health
  resource.customizations.health.reshapr.io_Resources: *health
  resource.customizations.health.reshapr.io_Skills: *health
