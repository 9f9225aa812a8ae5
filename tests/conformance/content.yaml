apiVersion: reshapr.io/v1alpha1
kind: Prompts
metadata: {name: conformance}
spec:
  service: {name: conformance}
  prompts:
    test_simple_prompt:
      description: One message, with no arguments.
      result: This is a simple prompt for testing.

    test_prompt_with_arguments:
      description: One message, with two arguments.
      arguments:
        - {name: arg1, required: true, completions: [paris, park, party, test]}
        - {name: arg2, required: true}
      result: "Prompt with arguments: arg1='${arg1}', arg2='${arg2}'"

    test_prompt_with_embedded_resource:
      description: A resource, and a message about it.
      arguments: [{name: resourceUri, required: true}]
      messages:
        - content:
            type: resource
            resource:
              uri: ${resourceUri}
              mimeType: text/plain
              text: Embedded resource content for testing.
        - content: Please process the embedded resource above.

    test_prompt_with_image:
      description: An image, and a message about it.
      messages:
        - content:
            type: image
            mimeType: image/png
            data: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC
        - content: Please analyze the image above.

    test_input_required_result_prompt:
      description: Asks the user for what the request leaves out.
      arguments:
        - {name: context, required: true, ask: "What context should the prompt use?"}
      result: "Use this context: ${context}"
---
apiVersion: reshapr.io/v1alpha1
kind: Resources
metadata: {name: conformance}
spec:
  service: {name: conformance}
  resources:
    test://static-text:
      name: static-text
      description: Some text.
      text: This is the content of the static text resource.
    test://static-binary:
      name: static-binary
      description: One red pixel.
      mimeType: image/png
      blob: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC
    test://watched-resource:
      name: watched-resource
      description: Some text to subscribe to.
      text: Subscribers hear when this text is edited.
  resourceTemplates:
    test://template/{id}/data:
      name: data
      description: Data that names its id.
      mimeType: application/json
      text: '{"id":"${id}","templateTest":true,"data":"Data for ID: ${id}"}'
---
apiVersion: reshapr.io/v1alpha1
kind: Skills
metadata: {name: conformance}
spec:
  service: {name: conformance}
  skills:
    greeting:
      path: examples/greeting
      inline:
        SKILL.md: |
          ---
          name: greeting
          description: Greets a user in their own language.
          ---
          Take the greeting from references/greetings.md.
        references/greetings.md: Hello. Bonjour. Hola.
