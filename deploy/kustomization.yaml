# toolgate without Helm. manifests/toolgate.yaml is the chart with its default values, written by
# `make manifests`. Set no `namespace` here: the operator and the proxies each need their own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests/namespace.yaml
  - manifests/toolgate.yaml
images:
  - {name: toolgate, newName: toolgate, newTag: dev}
