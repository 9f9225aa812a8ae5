# toolgate, and then one team's APIs. Replace the repository with your own, and apply this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: toolgate
  namespace: flux-system
spec:
  url: https://git.example.com/platform/toolgate.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: toolgate
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: toolgate}
  path: ./deploy/flux/release
  interval: 10m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: weather
  namespace: flux-system
spec:
  dependsOn: [{name: toolgate}]
  sourceRef: {kind: GitRepository, name: toolgate}
  path: ./deploy/examples/cluster
  interval: 10m
  prune: true
  # Flux reads the standard conditions, so this waits until the proxies serve the change.
  wait: true
  timeout: 3m
