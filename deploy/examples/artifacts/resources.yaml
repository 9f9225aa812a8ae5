# The weather API with artifacts of each kind. From deploy/examples:
#
#   python3 weather/weather.py &
#   python3 artifacts/authorizer.py &
#   toolgate serve -f artifacts
apiVersion: reshapr.io/v1alpha1
kind: Service
metadata:
  name: weather
spec:
  # In a cluster, give an http(s) URL, a configMapRef or the description inline.
  url: ../weather/openapi.yaml
---
# It names no artifacts, so it applies all those of the Service.
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata:
  name: weather
spec:
  service: {name: weather}
  backendEndpoint: http://127.0.0.1:7780
  toolExposureMode: HYBRID
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata:
  name: weather
spec:
  configurationPlan: weather
