# Serves only the tools that declare `workload`. Send the header `Toolgate-Envelope: read`.
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata:
  name: runtimes
spec:
  service: {name: weather}
  backendEndpoint: http://127.0.0.1:7780
  artifacts: [tools, filters]
  workload:
    authorizer: http://127.0.0.1:7781
    handoffs:
      europe: http://127.0.0.1:7781
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata:
  name: runtimes
spec:
  configurationPlan: runtimes
