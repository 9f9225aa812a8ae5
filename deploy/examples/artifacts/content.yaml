apiVersion: reshapr.io/v1alpha1
kind: Prompts
metadata:
  name: prompts
spec:
  service: {name: weather}
  prompts:
    pack:
      description: What to pack for a trip.
      arguments: [{name: city, required: true, completions: [Lyon, Nairobi, Tokyo]}]
      result: Look up the weather in ${city}, and tell me what to pack.
---
apiVersion: reshapr.io/v1alpha1
kind: Resources
metadata:
  name: resources
spec:
  service: {name: weather}
  resources:
    weather://units:
      name: units
      text: Temperatures are in °C, humidity in percent and wind speed in km/h.
    # An MCP App, which a client can show beside the tool's result.
    ui://today:
      name: today
      tools: [{weather.today: {visibility: [model, app]}}]
      text: <!doctype html><title>Weather</title><p>This weather is made up.</p>
  resourceTemplates:
    # Read from the backend.
    file:///v1/cities/{name}:
      name: city
      completions: {name: [Lyon, Nairobi, Tokyo]}
---
apiVersion: reshapr.io/v1alpha1
kind: Skills
metadata:
  name: skills
spec:
  service: {name: weather}
  skills:
    trip:
      inline:
        SKILL.md: |
          ---
          name: trip
          description: Choose the best days for a trip.
          ---
          Call find_city, then get_v1_forecast with forecast_days: 16. Prefer the warmest days.
