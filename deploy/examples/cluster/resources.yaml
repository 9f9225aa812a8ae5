# One operation of the public Open-Meteo API, served at /mcp/weather/forecast.
apiVersion: v1
kind: Namespace
metadata:
  name: weather
---
apiVersion: reshapr.io/v1alpha1
kind: Service
metadata:
  name: forecast
spec:
  inline: |
    openapi: 3.1.0
    info: {title: Forecast, version: "1"}
    paths:
      /v1/forecast:
        get:
          summary: The weather at a place
          parameters:
            - {name: latitude, in: query, required: true, schema: {type: number}}
            - {name: longitude, in: query, required: true, schema: {type: number}}
            - name: current
              in: query
              description: What to report, such as temperature_2m
              schema: {type: string}
---
apiVersion: reshapr.io/v1alpha1
kind: ConfigurationPlan
metadata:
  name: forecast
spec:
  service: {name: forecast}
  backendEndpoint: https://api.open-meteo.com
  toolExposureMode: HYBRID
  # Callers send the key that the operator puts in Secret forecast-api-key.
  apiKey: true
---
apiVersion: reshapr.io/v1alpha1
kind: Exposition
metadata:
  name: forecast
spec:
  configurationPlan: forecast
