# What the official MCP conformance suite expects of a server, as manifests:
#
#   toolgate serve -f tests/conformance
#   conformance server --url http://127.0.0.1:7777/mcp/default/conformance --requirements 2026-07-28
#
# Every tool is a handler, so no backend is ever called.
apiVersion: reshapr.io/v1alpha1
kind: Service
metadata: {name: conformance}
spec:
  inline: |
    openapi: 3.1.0
    info: {title: Conformance, version: "1"}
    paths:
      /unused:
        get: {summary: A description needs an operation}
---
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata: {name: conformance}
spec:
  service: {name: conformance}
  backendEndpoint: http://backend.invalid
  excludedOperations: [GET /unused]
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata: {name: conformance}
spec:
  service: {name: conformance}
  configurationPlan: conformance
  gatewayGroup: Default Gateway Group
