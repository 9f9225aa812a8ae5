apiVersion: reshapr.io/v1alpha1
kind: CustomTools
metadata:
  name: tools
spec:
  service: {name: weather}
  customTools:
    # Stands in for one operation, which is then no longer listed.
    find_city:
      description: The coordinates of a city.
      inputSchema: {type: object, properties: {city: {type: string}}, required: [city]}
      tool: GET /v1/cities/{name}
      arguments: {name: "${city}"}

    # What a script returns is the answer, as JSON.
    temperatures:
      description: The temperature in every known city.
      tools: [{tool: find_city}, {tool: get_v1_forecast}]
      script: |
        const cities = ["Lyon", "Nairobi", "Reykjavík", "São Paulo", "Tokyo"];
        return cities.map((city) => {
          const {latitude, longitude} = rs.callTool("find_city", {city}).content;
          const {current} = rs.callTool("get_v1_forecast", {latitude, longitude}).content;
          return {city, celsius: current.temperature_2m};
        });

    # A handler returns an MCP tool result, and must say who may call it.
    weather.today:
      title: Today's weather
      description: The weather in a city, in one sentence.
      access: true
      scopes: false
      workload: {capabilities: [read], handoff: europe}
      inputSchema: {type: object, properties: {city: {type: string}}, required: [city]}
      outputSchema: {type: object, properties: {celsius: {type: number}}, required: [celsius]}
      tools: [{tool: find_city}, {tool: get_v1_forecast}]
      handler: |
        const city = ctx.api.find_city({city: input.city});
        if (!city.ok) rs.fail(`No weather for ${input.city}`, city.content);
        const {latitude, longitude} = city.content;
        const celsius: number = ctx.api.get_v1_forecast({latitude, longitude}).content.current.temperature_2m;
        return {
          structuredContent: {celsius},
          content: [{type: "text", text: `It is ${celsius} °C in ${input.city}.`}],
        };
