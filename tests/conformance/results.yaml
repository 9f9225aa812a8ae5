# Tools that answer at once, with each kind of content and notification.
apiVersion: reshapr.io/v1alpha1
kind: CustomTools
metadata: {name: results}
spec:
  service: {name: conformance}
  customTools:
    test_simple_text:
      description: Answers with text.
      access: true
      scopes: false
      handler: |
        return {content: [{type: "text", text: "This is a simple text response for testing."}]};

    test_image_content:
      description: Answers with one red pixel.
      access: true
      scopes: false
      handler: |
        const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
        return {content: [{type: "image", mimeType: "image/png", data: png}]};

    test_audio_content:
      description: Answers with a moment of silence.
      access: true
      scopes: false
      handler: |
        const data = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==";
        return {content: [{type: "audio", mimeType: "audio/wav", data}]};

    test_embedded_resource:
      description: Answers with a resource.
      access: true
      scopes: false
      handler: |
        const text = "This is an embedded resource content.";
        const resource = {uri: "test://embedded-resource", mimeType: "text/plain", text};
        return {content: [{type: "resource", resource}]};

    test_multiple_content_types:
      description: Answers with text, an image and a resource.
      access: true
      scopes: false
      handler: |
        const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
        const text = JSON.stringify({test: "data", value: 123});
        const resource = {uri: "test://mixed-content-resource", mimeType: "application/json", text};
        return {
          content: [
            {type: "text", text: "Multiple content types test:"},
            {type: "image", mimeType: "image/png", data: png},
            {type: "resource", resource},
          ],
        };

    test_error_handling:
      description: Always fails.
      access: true
      scopes: false
      handler: |
        rs.fail("This tool intentionally returns an error for testing");

    test_tool_with_progress:
      description: Reports its progress three times.
      access: true
      scopes: false
      handler: |
        const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
        for (const done of [0, 50, 100]) {
          if (done) await pause();
          ctx.progress(done, 100);
        }
        return {content: [{type: "text", text: "Done."}]};

    test_tool_with_logging:
      description: Logs three messages.
      access: true
      scopes: false
      handler: |
        const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
        ctx.log("info", "Tool execution started");
        await pause();
        ctx.log("info", "Tool processing data");
        await pause();
        ctx.log("info", "Tool execution completed");
        return {content: [{type: "text", text: "Done."}]};

    test_logging_tool:
      description: Logs a message, which only a client that names a level hears.
      access: true
      scopes: false
      handler: |
        ctx.log("info", "Working");
        return {content: [{type: "text", text: "Done."}]};

    test_custom_headers:
      description: Takes an argument that clients repeat in a header.
      access: true
      scopes: false
      inputSchema:
        type: object
        properties:
          region: {type: string, x-mcp-header: Region}
        required: [region]
      handler: |
        return {content: [{type: "text", text: `Region: ${input.region}`}]};

    json_schema_2020_12_tool:
      description: Has a schema with the keywords of JSON Schema 2020-12.
      access: true
      scopes: false
      inputSchema:
        $schema: https://json-schema.org/draft/2020-12/schema
        type: object
        $defs:
          address:
            $anchor: addressDef
            type: object
            properties: {street: {type: string}, city: {type: string}}
        properties:
          name: {type: string}
          address: {$ref: "#/$defs/address"}
          contactMethod: {type: string, enum: [phone, email]}
          phone: {type: string}
          email: {type: string}
        allOf:
          - anyOf: [{required: [phone]}, {required: [email]}]
        if: {properties: {contactMethod: {const: phone}}, required: [contactMethod]}
        then: {required: [phone]}
        else: {required: [email]}
        additionalProperties: false
      handler: |
        return {content: [{type: "text", text: JSON.stringify(input)}]};
