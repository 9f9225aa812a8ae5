# `make run` serves this file and reloads it on every save: try another toolExposureMode.
apiVersion: reshapr.io/v1alpha1
kind: Service
metadata:
  name: weather
spec:
  # In a cluster, give an http(s) URL, a configMapRef or the description inline.
  url: openapi.yaml
---
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata:
  name: weather
spec:
  service:
    name: weather
  backendEndpoint: http://127.0.0.1:7780
  toolExposureMode: CODE # or TOOLS, or HYBRID for both
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata:
  name: weather
spec:
  service:
    name: weather
  configurationPlan: weather
  gatewayGroup: Default Gateway Group
