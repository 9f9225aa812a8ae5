apiVersion: reshapr.io/v1alpha1
kind: ToolsOutputFilters
metadata:
  name: filters
spec:
  service: {name: weather}
  filters:
    get_v1_forecast:
      jsonRetain: [/current, /daily]
      jsonPatches: [{op: add, path: /unit, value: celsius}]
      compact: true
    get_v1_cities:
      jsonRetain: [/name]
      convertToToon: true
