# toolgate, and one team's APIs. Replace the repository and the image with your own.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: toolgate
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/toolgate.git
    targetRevision: main
    path: charts/toolgate
    helm:
      valuesObject:
        image:
          repository: registry.example.com/toolgate
        pools:
          default:
            publicUrl: https://mcp.example.com
  destination:
    server: https://kubernetes.default.svc
    namespace: toolgate
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: weather
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/toolgate.git
    targetRevision: main
    path: deploy/examples/cluster
  destination:
    server: https://kubernetes.default.svc
    namespace: weather
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Server-side apply keeps no copy of a large description in an annotation.
    syncOptions: [ServerSideApply=true]
    # The first sync may come before the CRDs.
    retry:
      limit: 10
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
