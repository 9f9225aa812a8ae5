apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: toolgate
  namespace: flux-system
spec:
  releaseName: toolgate
  targetNamespace: toolgate
  interval: 10m
  chart:
    spec:
      sourceRef: {kind: GitRepository, name: toolgate}
      chart: ./charts/toolgate
      reconcileStrategy: Revision
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  values:
    image:
      repository: registry.example.com/toolgate
    pools:
      default:
        publicUrl: https://mcp.example.com
