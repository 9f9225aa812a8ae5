apiVersion: v1
kind: Namespace
metadata:
  name: toolgate
  labels:
    pod-security.kubernetes.io/enforce: restricted
