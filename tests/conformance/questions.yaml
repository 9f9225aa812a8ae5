# Tools that ask the client for input.
apiVersion: reshapr.io/v1alpha1
kind: CustomTools
metadata: {name: questions}
spec:
  service: {name: conformance}
  customTools:
    test_input_required_result_elicitation:
      description: Asks the user for a name.
      access: true
      scopes: false
      handler: |
        const answer = await ctx.elicit({
          message: "What is your name?",
          requestedSchema: {type: "object", properties: {name: {type: "string"}}, required: ["name"]},
        }, "user_name");
        return {content: [{type: "text", text: `Hello, ${answer.content?.name ?? "stranger"}!`}]};

    test_input_required_result_sampling:
      description: Asks the model a question.
      access: true
      scopes: false
      handler: |
        const messages = [{role: "user", content: {type: "text", text: "What is the capital of France?"}}];
        const answer = await ctx.sample({messages, maxTokens: 100}, "capital_question");
        return {content: [answer.content].flat()};

    test_input_required_result_list_roots:
      description: Asks the client for its roots.
      access: true
      scopes: false
      handler: |
        const {roots} = await ctx.roots("client_roots");
        return {content: [{type: "text", text: `Roots: ${roots.map((root) => root.uri).join(", ")}`}]};

    test_input_required_result_request_state:
      description: Asks for a confirmation, and goes on from the state that comes back.
      access: true
      scopes: false
      handler: |
        const answer = await ctx.elicit({
          message: "Please confirm",
          requestedSchema: {type: "object", properties: {ok: {type: "boolean"}}, required: ["ok"]},
        }, "confirm");
        return {content: [{type: "text", text: `state-ok: ${answer.action}`}]};

    test_input_required_result_tampered_state:
      description: Asks for a confirmation, and never resumes from a forged state.
      access: true
      scopes: false
      handler: |
        const answer = await ctx.elicit({
          message: "Please confirm",
          requestedSchema: {type: "object", properties: {ok: {type: "boolean"}}, required: ["ok"]},
        }, "confirm");
        return {content: [{type: "text", text: answer.action}]};

    test_input_required_result_multiple_inputs:
      description: Asks three things at once.
      access: true
      scopes: false
      handler: |
        const name = ctx.elicit({
          message: "What is your name?",
          requestedSchema: {type: "object", properties: {name: {type: "string"}}, required: ["name"]},
        }, "user_name");
        const messages = [{role: "user", content: {type: "text", text: "Generate a greeting"}}];
        const greeting = ctx.sample({messages, maxTokens: 50}, "greeting");
        const answers = await Promise.all([name, greeting, ctx.roots("client_roots")]);
        return {content: [{type: "text", text: JSON.stringify(answers)}]};

    test_input_required_result_multi_round:
      description: Asks two things, one after the other.
      access: true
      scopes: false
      handler: |
        const first = await ctx.elicit({
          message: "Step 1: What is your name?",
          requestedSchema: {type: "object", properties: {name: {type: "string"}}, required: ["name"]},
        }, "step1");
        const second = await ctx.elicit({
          message: "Step 2: What is your favorite color?",
          requestedSchema: {type: "object", properties: {color: {type: "string"}}, required: ["color"]},
        }, "step2");
        return {content: [{type: "text", text: `${first.content?.name} likes ${second.content?.color}.`}]};

    test_input_required_result_capabilities:
      description: Asks only what the client says that it can answer.
      access: true
      scopes: false
      handler: |
        const requestedSchema = {type: "object", properties: {name: {type: "string"}}, required: ["name"]};
        const messages = [{role: "user", content: {type: "text", text: "Suggest a name"}}];
        const {elicitation, sampling} = ctx.client.capabilities;
        const answers = await Promise.all([
          elicitation && ctx.elicit({message: "What is your name?", requestedSchema}),
          sampling && ctx.sample({messages, maxTokens: 50}),
        ]);
        return {content: [{type: "text", text: JSON.stringify(answers)}]};

    test_missing_capability:
      description: Needs a client that can sample.
      access: true
      scopes: false
      handler: |
        const messages = [{role: "user", content: {type: "text", text: "Say hello"}}];
        const answer = await ctx.sample({messages, maxTokens: 10});
        return {content: [answer.content].flat()};

    test_streaming_elicitation:
      description: Reports progress, then asks for a confirmation.
      access: true
      scopes: false
      handler: |
        ctx.progress(1, 2);
        const answer = await ctx.elicit({
          message: "Please confirm",
          requestedSchema: {type: "object", properties: {ok: {type: "boolean"}}, required: ["ok"]},
        }, "confirm");
        return {content: [{type: "text", text: answer.action}]};
