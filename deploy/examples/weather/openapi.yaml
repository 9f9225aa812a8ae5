openapi: 3.1.0
info:
  title: Weather
  version: "1.0"
  description: A small API for trying toolgate. Its weather is made up from latitude and date.
paths:
  /v1/forecast:
    get:
      operationId: getForecast
      summary: Weather forecast for a location, now and for the coming days
      tags: [weather]
      parameters:
        - name: latitude
          in: query
          required: true
          description: Degrees north of the equator
          schema: {type: number, minimum: -90, maximum: 90}
        - name: longitude
          in: query
          required: true
          description: Degrees east of Greenwich
          schema: {type: number, minimum: -180, maximum: 180}
        - name: current
          in: query
          description: >-
            The present conditions to report, separated by commas, from temperature_2m,
            relative_humidity_2m and wind_speed_10m. All three by default.
          schema: {type: string}
        - name: forecast_days
          in: query
          description: How many days to cover, starting with today
          schema: {type: integer, minimum: 1, maximum: 16, default: 3}
      responses:
        "200":
          description: The forecast
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Forecast"}
        "400": {$ref: "#/components/responses/Problem"}
  /v1/cities:
    get:
      operationId: listCities
      summary: List the known cities with their coordinates
      tags: [places]
      responses:
        "200":
          description: The cities
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/City"}
  /v1/cities/{name}:
    get:
      operationId: getCity
      summary: Look up a city's coordinates by its name
      tags: [places]
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string, examples: [Lyon]}
      responses:
        "200":
          description: The city
          content:
            application/json:
              schema: {$ref: "#/components/schemas/City"}
        "404": {$ref: "#/components/responses/Problem"}
components:
  responses:
    Problem:
      description: What was wrong with the request
      content:
        application/json:
          schema:
            type: object
            required: [message]
            properties:
              message: {type: string}
  schemas:
    City:
      type: object
      required: [name, latitude, longitude]
      properties:
        name: {type: string}
        latitude: {type: number}
        longitude: {type: number}
    Forecast:
      type: object
      required: [latitude, longitude, current, daily]
      properties:
        latitude: {type: number}
        longitude: {type: number}
        current:
          type: object
          properties:
            temperature_2m: {type: number, description: Air temperature in °C}
            relative_humidity_2m: {type: integer, description: In percent}
            wind_speed_10m: {type: number, description: In km/h}
        daily:
          type: array
          items:
            type: object
            required: [date, temperature_2m_min, temperature_2m_max]
            properties:
              date: {type: string, format: date}
              temperature_2m_min: {type: number}
              temperature_2m_max: {type: number}
