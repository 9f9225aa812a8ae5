apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: services.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: Service
    plural: services
    shortNames:
    - service
    singular: service
    categories:
    - toolgate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.operations
      name: Operations
      type: integer
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An API, known by its description.
        properties:
          spec:
            description: Where the description of the API is, and which of its operations are imported.
            properties:
              configMapRef:
                description: >-
                  The ConfigMap key that holds the description, plain or gzipped, instead of
                  `url`. A relative `$ref` names another key of the same ConfigMap.
                properties:
                  key:
                    description: The key within its data.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The name of the object, in this namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - key
                - name
                type: object
              excludedOperations:
                description: Do not import these operations. `*` matches any text.
                items:
                  type: string
                type: array
              includedOperations:
                description: Import only these operations, such as `GET /pets/{id}`. `*` matches any text.
                items:
                  type: string
                type: array
              inline:
                description: The text of the description, instead of `url`.
                minLength: 1
                type: string
              interval:
                description: >-
                  How often `url` is read again, such as `30s` or `1h30m`. At least `1s`; `10m`
                  by default.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30s or 1h30m
                  rule: duration(self) >= duration('1s')
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              name:
                description: The name that plans refer to; `metadata.name` by default.
                maxLength: 253
                minLength: 1
                type: string
              protoPaths:
                description: >-
                  Folders in which the imports of a `.proto` file are looked for, before its own
                  parent folders. Each is written as `url` is.
                items:
                  type: string
                maxItems: 32
                type: array
              scalars:
                additionalProperties:
                  enum:
                  - string
                  - integer
                  - number
                  - boolean
                  - object
                  - array
                  - any
                  type: string
                description: The JSON type of custom GraphQL scalars, by name. Most take any JSON by default.
                type: object
              secretRef:
                description: The SecretSource entry whose credential and CA are used to read `url`.
                type: string
              url:
                description: >-
                  The HTTP or HTTPS address of the description or of a GraphQL endpoint, or the
                  `grpc://` or `grpcs://` address of a server with reflection. In a manifest that
                  `toolgate serve` reads, it may be a path relative to that manifest.
                maxLength: 8192
                pattern: ^([Hh][Tt][Tt][Pp][Ss]?|grpcs?)://[^/?#]
                type: string
              version:
                description: The version that plans refer to; the description's own by default.
                maxLength: 253
                minLength: 1
                type: string
            type: object
            x-kubernetes-validations:
            - message: set exactly one of url, inline and configMapRef
              rule: "[has(self.url), has(self.inline), has(self.configMapRef)].exists_one(given, given)"
            - message: interval applies only to url
              rule: has(self.url) || !has(self.interval)
          status:
            description: What the operator made of the Service.
            properties:
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              digest:
                description: "The digest of the description in use: the last good one."
                type: string
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              operations:
                description: How many usable operations that description has.
                format: int64
                minimum: 0
                type: integer
              serviceId:
                description: A hash of the namespace and name.
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              version:
                description: The version that plans refer to.
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Service
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configurationplans.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: ConfigurationPlan
    plural: configurationplans
    shortNames:
    - configplan
    singular: configurationplan
    categories:
    - toolgate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One way of offering a Service as MCP tools.
        properties:
          spec:
            description: >-
              Which operations become tools, who may call them, and how the backend is
              reached.
            properties:
              allowAnonymous:
                description: Let callers without a key or token use the backend's credential.
                type: boolean
              apiKey:
                description: >-
                  Callers must send the key in Secret `<plan>-api-key`, key `key`. The operator
                  generates that Secret if it is missing.
                type: boolean
              apiKeySecretRef:
                description: Callers must send the key in this Secret. None is generated.
                properties:
                  key:
                    description: The key within its data.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The name of the object, in this namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - key
                - name
                type: object
              artifacts:
                description: >-
                  The artifacts of the Service to apply, by `metadata.name`; all of them by
                  default. The plan is not served while one of these is missing.
                items:
                  type: string
                type: array
              audit:
                description: Log an audit record for each request.
                type: boolean
              backendEndpoint:
                description: >-
                  The base URL of the backend, its GraphQL endpoint, or its gRPC address, which
                  may also start with `grpc://` or `grpcs://`. The description's `servers` are not
                  used.
                maxLength: 8192
                pattern: ^([Hh][Tt][Tt][Pp][Ss]?|grpcs?)://[^/?#]
                type: string
              backendSecretRef:
                description: >-
                  The SecretSource entry that holds the backend's credential. The plan then needs
                  `apiKey`, `apiKeySecretRef`, `oauth2Configuration` or `allowAnonymous`.
                type: string
              backendTimeout:
                description: How long one backend call may take, in milliseconds; 3000 by default.
                format: int64
                minimum: 1
                type: integer
              cachePolicy:
                description: How clients may cache lists. The proxy caches no backend answers.
                properties:
                  cacheScope:
                    description: >-
                      Whether callers may share a cached list. By default `private` if callers
                      authenticate, otherwise `public`.
                    enum:
                    - public
                    - private
                    type: string
                  ttlMs:
                    description: How long a client may keep a list, in milliseconds; 30000 by default.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              excludedOperations:
                description: Do not offer these operations. `*` matches any text.
                items:
                  type: string
                type: array
              excludedTags:
                description: Do not offer operations that have one of these tags.
                items:
                  type: string
                type: array
              headerPolicy:
                description: Which headers pass between callers and the backend.
                properties:
                  request:
                    description: >-
                      The caller's headers that reach the backend. By default, only trace context
                      does.
                    properties:
                      allow:
                        description: Headers that pass.
                        items:
                          type: string
                        type: array
                      deny:
                        description: Headers that never pass, even if they are allowed.
                        items:
                          type: string
                        type: array
                      rename:
                        description: Headers that pass under another name.
                        items:
                          properties:
                            from:
                              description: The name that the header arrives with.
                              minLength: 1
                              type: string
                            to:
                              description: The name that it is passed on with.
                              minLength: 1
                              type: string
                          required:
                          - from
                          - to
                          type: object
                        type: array
                    type: object
                  response:
                    description: The backend's headers that callers see.
                    properties:
                      allow:
                        description: Headers that pass.
                        items:
                          type: string
                        type: array
                      deny:
                        description: Headers that never pass, even if they are allowed.
                        items:
                          type: string
                        type: array
                      rename:
                        description: Headers that pass under another name.
                        items:
                          properties:
                            from:
                              description: The name that the header arrives with.
                              minLength: 1
                              type: string
                            to:
                              description: The name that it is passed on with.
                              minLength: 1
                              type: string
                          required:
                          - from
                          - to
                          type: object
                        type: array
                    type: object
                type: object
              includedOperations:
                description: Offer only these operations, such as `GET /pets/{id}`. `*` matches any text.
                items:
                  type: string
                type: array
              includedTags:
                description: Offer only operations that have one of these tags.
                items:
                  type: string
                type: array
              limits:
                description: Limits on scripts, answers and load.
                properties:
                  maxCodeSize:
                    description: The longest script, in characters.
                    format: int64
                    minimum: 1
                    type: integer
                  maxConcurrentCalls:
                    description: How many tool calls one proxy serves at once for the Exposition; 256 by default.
                    format: int64
                    minimum: 1
                    type: integer
                  maxConcurrentCallsPerCaller:
                    description: "How many of those one caller may have: a token's subject, or else a client address. By default a subject may have half."
                    format: int64
                    minimum: 1
                    type: integer
                  maxRequestsPerSecond:
                    description: How many requests a second one caller may send to one proxy, also in one burst.
                    format: int32
                    minimum: 1
                    type: integer
                  maxResponseBytes:
                    description: The largest backend answer, in bytes after decompression.
                    format: int64
                    minimum: 1
                    type: integer
                  maxResultSize:
                    description: >-
                      The longest result of a script, in characters. Once set, it caps direct calls
                      too.
                    format: int64
                    minimum: 1
                    type: integer
                  maxToolCalls:
                    description: How many tools one script may call.
                    format: int64
                    minimum: 1
                    type: integer
                  memoryPages:
                    description: The memory of one script, in pages of 64 KiB.
                    format: int32
                    maximum: 65536
                    minimum: 1
                    type: integer
                  timeoutMs:
                    description: How long one script may take, in milliseconds.
                    format: int64
                    minimum: 1
                    type: integer
                type: object
              maxToolNameLength:
                description: >-
                  The longest tool name, for clients that add a prefix of their own; 64 by
                  default.
                format: int64
                maximum: 64
                minimum: 16
                type: integer
              oauth2:
                description: >-
                  A plan that sets it is not served, as it names no token endpoint. Use
                  `backendSecretRef`, with an entry that has an `oauth2ClientConfiguration`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              oauth2Configuration:
                description: >-
                  Callers must send an OAuth access token. It is not consulted while the plan has
                  an API key.
                properties:
                  authorizationServers:
                    description: >-
                      The issuers whose tokens are accepted, exactly as their tokens' `iss` spells
                      them.
                    items:
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  jwksUri:
                    description: Where their signing keys are. By default, each issuer's metadata says.
                    type: string
                  scopes:
                    description: Scopes that every token must hold.
                    items:
                      type: string
                    type: array
                  secretRef:
                    description: "The SecretSource entry for talking to the issuers: their private CA, a token to read their keys, or the client with which users sign in when they are asked for a credential."
                    type: string
                  staticAudiences:
                    description: Audiences that are accepted beside the endpoint's public URL.
                    items:
                      type: string
                    type: array
                required:
                - authorizationServers
                type: object
              readOnly:
                description: Offer only operations that change nothing.
                type: boolean
              schemaDialect:
                description: "`portable` (the default) lists schemas that every model provider takes, and `full` lists them with every keyword. Arguments are checked against the full schema either way."
                enum:
                - portable
                - full
                type: string
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
              structuredOutput:
                description: List output schemas, and return JSON answers as structured content too.
                type: boolean
              toolExposureMode:
                description: "`TOOLS` (the default) lists a tool for each operation, `CODE` lists `search_tools`, `get_api_types` and `execute_code`, and `HYBRID` lists both."
                enum:
                - TOOLS
                - CODE
                - HYBRID
                type: string
              toolHints:
                description: Corrections to the hints that tools take from their HTTP method.
                items:
                  properties:
                    destructive:
                      description: Whether they may delete or overwrite something.
                      type: boolean
                    idempotent:
                      description: Whether repeating a call has no further effect.
                      type: boolean
                    operations:
                      description: The operations that these hints are for. `*` matches any text.
                      items:
                        type: string
                      minItems: 1
                      type: array
                    readOnly:
                      description: Whether they change nothing.
                      type: boolean
                  required:
                  - operations
                  type: object
                type: array
              toolNaming:
                description: "What tools are named after: `path` (the default, as in `get_pets_id`) or `operationId`."
                enum:
                - path
                - operationId
                type: string
              toolPolicies:
                description: Who may use which tools. Every policy that names a tool must pass.
                items:
                  properties:
                    access:
                      description: "`true`, `false`, or a CEL rule over `caller` and `tool`. A rule that fails to run denies."
                      x-kubernetes-preserve-unknown-fields: true
                    scopes:
                      description: >-
                        A scope or a list of scopes, all of which the caller must hold; or `false` for
                        none.
                      x-kubernetes-preserve-unknown-fields: true
                    tools:
                      description: The tools that it guards, by tool or operation name. `*` matches any text.
                      items:
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - tools
                  type: object
                type: array
              workload:
                description: >-
                  Serves remote runtimes that bring their own authority. Only custom tools that
                  declare `workload` are offered.
                properties:
                  authorizer:
                    description: The URL that is asked about listing and about each call.
                    maxLength: 8192
                    minLength: 1
                    type: string
                  handoffs:
                    additionalProperties:
                      type: string
                    description: URLs by name. A call of a tool that names one runs only if it agrees.
                    type: object
                  secretRef:
                    description: "The SecretSource entry for talking to the authorizer and the handoffs: their private CA, a client certificate, or a token or password."
                    type: string
                  timeoutMs:
                    description: How long the authorizer or a handoff may take, in milliseconds; 3000 by default.
                    format: int64
                    minimum: 1
                    type: integer
                required:
                - authorizer
                type: object
            required:
            - backendEndpoint
            - service
            type: object
            x-kubernetes-validations:
            - message: set only one of oauth2 and backendSecretRef
              rule: "!(has(self.oauth2) && has(self.backendSecretRef))"
          status:
            description: What the operator made of the plan.
            properties:
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              configurationPlanId:
                description: A hash of the namespace and name.
                type: string
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              mode:
                description: The `toolExposureMode` in effect.
                enum:
                - TOOLS
                - CODE
                - HYBRID
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: ConfigurationPlan
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: expositions.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: Exposition
    plural: expositions
    shortNames:
    - exposition
    singular: exposition
    categories:
    - toolgate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.tools
      name: Tools
      type: integer
    - jsonPath: .status.proxies
      name: Proxies
      type: integer
    - jsonPath: .status.url
      name: URL
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An MCP endpoint, served at /mcp/{organization}/{name}.
        properties:
          spec:
            description: Which plan is served, and by which proxies.
            properties:
              configurationPlan:
                description: The `metadata.name` of a ConfigurationPlan in this namespace.
                minLength: 1
                type: string
              gatewayGroup:
                description: >-
                  The name of a GatewayGroup in this namespace; `Default Gateway Group` by
                  default.
                minLength: 1
                type: string
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              service:
                description: The plan's Service. If it is given, it must be the one that the plan names.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
            required:
            - configurationPlan
            type: object
          status:
            description: Where and how the Exposition is served.
            properties:
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expositionId:
                description: >-
                  A hash of the namespace and name. The endpoint is also served at
                  `/mcp/{expositionId}`.
                type: string
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              mode:
                description: The plan's `toolExposureMode`.
                enum:
                - TOOLS
                - CODE
                - HYBRID
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              operations:
                description: How many operations the plan selects, which scripts can call in Code Mode.
                format: int64
                minimum: 0
                type: integer
              pools:
                description: The pools that its gateway group selects.
                items:
                  type: string
                type: array
              proxies:
                description: How many proxies serve it.
                format: int64
                minimum: 0
                type: integer
              revision:
                description: Names the configuration that every proxy serves. It changes whenever that does.
                type: string
              skipped:
                description: How many operations of the description could not become tools.
                format: int64
                minimum: 0
                type: integer
              skippedOperations:
                description: The first 20 of those operations.
                items:
                  properties:
                    operation:
                      description: The name of the operation.
                      type: string
                    reason:
                      description: What is wrong with it.
                      type: string
                  required:
                  - operation
                  - reason
                  type: object
                type: array
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              toolListBytes:
                description: The size of that list in bytes, without the three tools of Code Mode.
                format: int64
                minimum: 0
                type: integer
              tools:
                description: How many tools `tools/list` returns.
                format: int64
                minimum: 0
                type: integer
              url:
                description: The address of the endpoint, on the first of its pools.
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Exposition
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewaygroups.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: GatewayGroup
    plural: gatewaygroups
    shortNames:
    - gatewaygroup
    singular: gatewaygroup
    categories:
    - toolgate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .status.pools
      name: Pools
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A choice among the pools of proxies that this namespace may use.
        properties:
          spec:
            description: Which pools of proxies the group selects.
            properties:
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              labels:
                additionalProperties:
                  type: string
                description: A pool is selected if all of its labels are among these.
                type: object
              name:
                description: The name that Expositions refer to; `metadata.name` by default.
                maxLength: 253
                minLength: 1
                type: string
            type: object
          status:
            description: What the group selects.
            properties:
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              gatewayGroupId:
                description: A hash of the namespace and name.
                type: string
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              pools:
                description: The names of the selected pools.
                items:
                  type: string
                type: array
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: GatewayGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretsources.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: SecretSource
    plural: secretsources
    shortNames:
    - secretsource
    singular: secretsource
    categories:
    - toolgate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Credentials for backends and for the hosts of descriptions.
        properties:
          spec:
            description: The credentials, each under a name of its own.
            properties:
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              secrets:
                description: The entries. Their names must be unique in the namespace.
                items:
                  properties:
                    authMethod:
                      description: "How that client obtains them, without `useElicitation`: `OAUTH2_CLIENT_CREDENTIALS` (the default), or `OAUTH2_TOKEN_EXCHANGE` to trade each caller's token for one."
                      enum:
                      - OAUTH2_CLIENT_CREDENTIALS
                      - OAUTH2_TOKEN_EXCHANGE
                      type: string
                    certPem:
                      description: The certificate authority to trust, in PEM. It is not a client certificate.
                      type: string
                    clientCertPem:
                      description: The client certificate to present, with its chain, in PEM.
                      type: string
                    clientKeyPem:
                      description: The private key of the client certificate, in PEM.
                      type: string
                    description:
                      description: A note for readers.
                      type: string
                    name:
                      description: What `secretRef` and `backendSecretRef` refer to.
                      maxLength: 253
                      minLength: 1
                      type: string
                    oauth2ClientConfiguration:
                      description: The OAuth client with which tokens for the backend are obtained.
                      properties:
                        audience:
                          description: The `audience` to ask for.
                          type: string
                        authorizationEndpoint:
                          description: Where users approve access, with `useElicitation`.
                          type: string
                        clientId:
                          description: The client's id.
                          type: string
                        clientSecret:
                          description: The client's secret. A public client has none.
                          type: string
                        resource:
                          description: The `resource` to ask for (RFC 8707).
                          type: string
                        scopes:
                          description: The scopes to ask for.
                          items:
                            type: string
                          type: array
                        tokenEndpoint:
                          description: Where tokens are obtained.
                          type: string
                      required:
                      - clientId
                      type: object
                    password:
                      description: The password for basic authentication.
                      type: string
                    token:
                      description: "Sent as `Authorization: Bearer <token>`. It takes priority over basic authentication."
                      type: string
                    tokenHeader:
                      description: Send the bare token in this header instead.
                      type: string
                    tokenQueryParam:
                      description: Send the bare token in this query parameter instead.
                      type: string
                    type:
                      description: "A note for readers: `ENDPOINT` for a backend, `ARTIFACT` for the host of a description."
                      enum:
                      - ENDPOINT
                      - ARTIFACT
                      type: string
                    useElicitation:
                      description: "Ask each user for a token of their own: in a form or, with `oauth2ClientConfiguration`, by sending them to its `authorizationEndpoint`."
                      type: boolean
                    username:
                      description: >-
                        The user name for basic authentication. This and the other values may hold
                        `${env:NAME}`.
                      type: string
                    valuesFrom:
                      description: Takes values from a Kubernetes Secret, in place of those given here.
                      properties:
                        certPemKey:
                          description: The key that holds `certPem`.
                          type: string
                        clientCertPemKey:
                          description: The key that holds `clientCertPem`.
                          type: string
                        clientKeyPemKey:
                          description: The key that holds `clientKeyPem`.
                          type: string
                        oauth2ClientSecretKey:
                          description: The key that holds the `clientSecret` of `oauth2ClientConfiguration`.
                          type: string
                        passwordKey:
                          description: The key that holds `password`.
                          type: string
                        secretRef:
                          description: The name of a Secret in this namespace. Changes to it take effect at once.
                          maxLength: 253
                          minLength: 1
                          type: string
                        tokenHeaderKey:
                          description: The key that holds `tokenHeader`.
                          type: string
                        tokenKey:
                          description: The key that holds `token`.
                          type: string
                        usernameKey:
                          description: The key that holds `username`.
                          type: string
                      required:
                      - secretRef
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - secrets
            type: object
          status:
            properties:
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
            description: What the operator made of the resource.
        required:
        - spec
        title: SecretSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customtools.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: CustomTools
    plural: customtools
    singular: customtools
    categories:
    - toolgate
    shortNames:
    - customtools
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Tools that are built on those of a Service.
        properties:
          spec:
            description: What the resource adds to the endpoints of a Service.
            properties:
              customTools:
                additionalProperties:
                  description: "A tool with one of three bodies: `tool` and `arguments`, `script`, or `handler`."
                  properties:
                    _meta:
                      description: Served as the tool's `_meta`.
                      x-kubernetes-preserve-unknown-fields: true
                    access:
                      description: "`true`, `false`, or a CEL rule over `caller` and `tool`. `false` drops the tool. A `handler` needs it."
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: >-
                        Hints for clients. Those that are left out follow from the tools that this one
                        calls.
                      properties:
                        destructiveHint:
                          description: Whether it may delete or overwrite something.
                          type: boolean
                        idempotentHint:
                          description: Whether repeating a call has no further effect.
                          type: boolean
                        openWorldHint:
                          description: Whether it reaches things outside a closed set, as a web search does.
                          type: boolean
                        readOnlyHint:
                          description: Whether it changes nothing.
                          type: boolean
                        title:
                          description: The name that people see, for clients that read it here.
                          type: string
                      type: object
                    arguments:
                      description: >-
                        The arguments of that operation. A value `${name}` is replaced by this tool's
                        argument.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: What the tool does, for the model.
                      type: string
                    handler:
                      description: The body of a JavaScript or TypeScript function that returns an MCP tool result.
                      type: string
                    input:
                      description: Another name for `inputSchema`.
                      x-kubernetes-preserve-unknown-fields: true
                    inputSchema:
                      description: The JSON Schema of the arguments. Without it, the tool takes none.
                      x-kubernetes-preserve-unknown-fields: true
                    outputSchema:
                      description: The JSON Schema that a handler's `structuredContent` must pass.
                      x-kubernetes-preserve-unknown-fields: true
                    scopes:
                      description: >-
                        A scope or a list of scopes, all of which the caller must hold; or `false` for
                        none. A `handler` needs it.
                      x-kubernetes-preserve-unknown-fields: true
                    script:
                      description: >-
                        The body of a JavaScript or TypeScript function. What it returns is the answer,
                        as JSON.
                      type: string
                    title:
                      description: The name that people see.
                      type: string
                    tool:
                      description: The operation that this tool stands in for, such as `GET /pets/{id}`.
                      type: string
                    tools:
                      description: The only tools that the `script` or `handler` may call.
                      items:
                        properties:
                          service:
                            description: Another Service of this namespace, as `name:version`.
                            type: string
                          tool:
                            description: The tool's name.
                            minLength: 1
                            type: string
                        required:
                        - tool
                        type: object
                      type: array
                    workload:
                      description: Offers the tool on plans that have `workload`.
                      properties:
                        capabilities:
                          description: What the authorizer is told that the tool needs. toolgate does not interpret it.
                          x-kubernetes-preserve-unknown-fields: true
                        handoff:
                          description: One of the plan's `handoffs`, which must also agree to each call.
                          type: string
                      required:
                      - capabilities
                      type: object
                  type: object
                  oneOf:
                  - required:
                    - tool
                  - required:
                    - script
                  - required:
                    - handler
                  anyOf:
                  - required:
                    - access
                    - scopes
                  - not:
                      required:
                      - handler
                description: Tools by name.
                type: object
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
            required:
            - service
            type: object
          status:
            description: What the operator made of the resource.
            properties:
              artifactId:
                description: A hash of the kind, namespace and name.
                type: string
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              serviceId:
                description: The `serviceId` of the Service that it is attached to.
                type: string
              state:
                description: The same as `status`.
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: CustomTools
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: toolsoutputfilters.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: ToolsOutputFilters
    plural: toolsoutputfilters
    singular: toolsoutputfilters
    categories:
    - toolgate
    shortNames:
    - tof
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What callers see of the answers of tools.
        properties:
          spec:
            description: What the resource adds to the endpoints of a Service.
            properties:
              filters:
                additionalProperties:
                  description: "The steps that a tool's answers go through: `jsonRetain`, `jsonPatches`, `compact`, `convertToToon`. If one fails, the caller gets nothing of the answer."
                  properties:
                    compact:
                      description: Drop `null`, `""`, `[]` and `{}` from objects and arrays, innermost first.
                      type: boolean
                    convertToToon:
                      description: Encode the answer as TOON. A script then sees a string.
                      type: boolean
                    jsonPatches:
                      description: A JSON Patch (RFC 6902).
                      items:
                        properties:
                          from:
                            description: "For `move` and `copy`: the JSON Pointer of the source."
                            type: string
                          op:
                            description: "`add`, `remove`, `replace`, `move`, `copy` or `test`."
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: The JSON Pointer of the place that it acts on.
                            type: string
                          value:
                            description: >-
                              For `add`, `replace` and `test`. Leaving it out means `null`, since Kubernetes
                              drops nulls.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                      type: array
                    jsonRetain:
                      description: >-
                        Keep only these JSON Pointers, such as `/items/id`. A pointer applies to every
                        element of an array on its way, unless it gives an index.
                      items:
                        type: string
                      type: array
                  type: object
                description: Filters by the name of their tool.
                type: object
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
            required:
            - service
            type: object
          status:
            description: What the operator made of the resource.
            properties:
              artifactId:
                description: A hash of the kind, namespace and name.
                type: string
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              serviceId:
                description: The `serviceId` of the Service that it is attached to.
                type: string
              state:
                description: The same as `status`.
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: ToolsOutputFilters
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: prompts.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: Prompts
    plural: prompts
    singular: prompts
    categories:
    - toolgate
    shortNames:
    - prompts
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Prompts that the endpoints of a Service offer.
        properties:
          spec:
            description: What the resource adds to the endpoints of a Service.
            properties:
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              prompts:
                additionalProperties:
                  description: A prompt, with either `result` or `messages`.
                  properties:
                    _meta:
                      description: Served as the prompt's `_meta`.
                      x-kubernetes-preserve-unknown-fields: true
                    arguments:
                      description: What the user fills in.
                      items:
                        properties:
                          ask:
                            description: A question that is put to the user if the request lacks this argument.
                            type: string
                          completions:
                            description: Values to suggest while the user types. Others are accepted too.
                            items:
                              type: string
                            type: array
                          description:
                            description: What to fill in.
                            type: string
                          name:
                            description: What `${name}` refers to.
                            minLength: 1
                            type: string
                          required:
                            description: Refuses a request that lacks it. Otherwise a missing argument is empty text.
                            type: boolean
                          title:
                            description: The name that people see.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    description:
                      description: What the prompt is for.
                      type: string
                    icons:
                      description: Images that clients may show beside it.
                      items:
                        properties:
                          mimeType:
                            description: Its media type.
                            type: string
                          sizes:
                            description: Such as `48x48`, or `any`.
                            items:
                              type: string
                            type: array
                          src:
                            description: An `https:` or `data:` URL.
                            type: string
                          theme:
                            description: The background that it is made for.
                            enum:
                            - light
                            - dark
                            type: string
                        required:
                        - src
                        type: object
                      type: array
                    messages:
                      description: Several messages, or content other than text.
                      items:
                        properties:
                          content:
                            description: >-
                              Text, or an MCP content block of any type. Each `${name}` in it is replaced by
                              that argument.
                            x-kubernetes-preserve-unknown-fields: true
                          role:
                            description: "Who says it: `user` unless stated."
                            enum:
                            - user
                            - assistant
                            type: string
                        required:
                        - content
                        type: object
                      type: array
                    result:
                      description: The text of one user message. Each `${name}` is replaced by that argument.
                      type: string
                    title:
                      description: The name that people see.
                      type: string
                  type: object
                description: Prompts by name.
                type: object
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
            required:
            - service
            type: object
          status:
            description: What the operator made of the resource.
            properties:
              artifactId:
                description: A hash of the kind, namespace and name.
                type: string
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              serviceId:
                description: The `serviceId` of the Service that it is attached to.
                type: string
              state:
                description: The same as `status`.
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Prompts
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resources.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: Resources
    plural: resources
    singular: resources
    categories:
    - toolgate
    shortNames:
    - res
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Resources that the endpoints of a Service offer.
        properties:
          spec:
            description: What the resource adds to the endpoints of a Service.
            properties:
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              resourceTemplates:
                additionalProperties:
                  description: >-
                    A family of resources, with `text` or `remoteContent`. With neither, the path
                    of the URI is read from the backend.
                  properties:
                    _meta:
                      description: Served as the `_meta` of the template and of its content.
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: Hints for clients.
                      properties:
                        audience:
                          description: Who it is meant for.
                          items:
                            enum:
                            - user
                            - assistant
                            type: string
                          type: array
                        lastModified:
                          description: When it last changed, such as `2027-01-12T15:00:58Z`.
                          type: string
                        priority:
                          description: How much it matters, from 0 to 1.
                          format: double
                          maximum: 1
                          minimum: 0
                          type: number
                      type: object
                    completions:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      description: Values to suggest while the user types, by variable. Others are accepted too.
                      type: object
                    description:
                      description: What its resources hold, for the model.
                      type: string
                    icons:
                      description: Images that clients may show beside it.
                      items:
                        properties:
                          mimeType:
                            description: Its media type.
                            type: string
                          sizes:
                            description: Such as `48x48`, or `any`.
                            items:
                              type: string
                            type: array
                          src:
                            description: An `https:` or `data:` URL.
                            type: string
                          theme:
                            description: The background that it is made for.
                            enum:
                            - light
                            - dark
                            type: string
                        required:
                        - src
                        type: object
                      type: array
                    mimeType:
                      description: The media type of all its resources.
                      type: string
                    name:
                      description: A short name.
                      minLength: 1
                      type: string
                    remoteContent:
                      description: >-
                        The URL that the content is read from. Its path and query may hold the
                        `{variables}` of the URI.
                      type: string
                    remoteSecret:
                      description: The SecretSource entry for reading `remoteContent`.
                      type: string
                    text:
                      description: The content. Each `${name}` is replaced by that variable of the URI.
                      type: string
                    title:
                      description: The name that people see.
                      type: string
                  required:
                  - name
                  type: object
                description: Families of resources, by a URI that holds `{variables}`.
                type: object
              resources:
                additionalProperties:
                  description: >-
                    A resource with one of `text`, `blob` and `remoteContent`. With none, the path
                    of its URI is read from the backend.
                  properties:
                    _meta:
                      description: Served as the `_meta` of the resource and of its content.
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: Hints for clients.
                      properties:
                        audience:
                          description: Who it is meant for.
                          items:
                            enum:
                            - user
                            - assistant
                            type: string
                          type: array
                        lastModified:
                          description: When it last changed, such as `2027-01-12T15:00:58Z`.
                          type: string
                        priority:
                          description: How much it matters, from 0 to 1.
                          format: double
                          maximum: 1
                          minimum: 0
                          type: number
                      type: object
                    blob:
                      description: The content, in base64.
                      type: string
                    description:
                      description: What it holds, for the model.
                      type: string
                    icons:
                      description: Images that clients may show beside it.
                      items:
                        properties:
                          mimeType:
                            description: Its media type.
                            type: string
                          sizes:
                            description: Such as `48x48`, or `any`.
                            items:
                              type: string
                            type: array
                          src:
                            description: An `https:` or `data:` URL.
                            type: string
                          theme:
                            description: The background that it is made for.
                            enum:
                            - light
                            - dark
                            type: string
                        required:
                        - src
                        type: object
                      type: array
                    mimeType:
                      description: Its media type.
                      type: string
                    name:
                      description: A short name.
                      minLength: 1
                      type: string
                    remoteContent:
                      description: The URL that the content is read from.
                      type: string
                    remoteSecret:
                      description: The SecretSource entry for reading `remoteContent`.
                      type: string
                    size:
                      description: Its size in bytes, as a hint for clients.
                      format: int64
                      minimum: 0
                      type: integer
                    text:
                      description: The content, as text.
                      type: string
                    title:
                      description: The name that people see.
                      type: string
                    tools:
                      description: "For a `ui://` resource: the tools whose results it shows, by name."
                      items:
                        additionalProperties:
                          properties:
                            visibility:
                              description: Who is offered the tool. Both, unless stated.
                              items:
                                enum:
                                - app
                                - model
                                type: string
                              type: array
                          type: object
                          nullable: true
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                description: Resources by URI.
                type: object
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
            required:
            - service
            type: object
          status:
            description: What the operator made of the resource.
            properties:
              artifactId:
                description: A hash of the kind, namespace and name.
                type: string
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              serviceId:
                description: The `serviceId` of the Service that it is attached to.
                type: string
              state:
                description: The same as `status`.
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Resources
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: skills.reshapr.io
spec:
  group: reshapr.io
  names:
    kind: Skills
    plural: skills
    singular: skills
    categories:
    - toolgate
    shortNames:
    - skills
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Skills that the endpoints of a Service offer.
        properties:
          spec:
            description: What the resource adds to the endpoints of a Service.
            properties:
              keepOnDelete:
                description: "Has no effect: a deleted resource is no longer served."
                type: boolean
              service:
                description: The Service, in this namespace.
                properties:
                  name:
                    description: The Service's `spec.name`, or its `metadata.name` if it has none.
                    minLength: 1
                    type: string
                  version:
                    description: The Service's version. Without it, the oldest Service of that name is meant.
                    type: string
                required:
                - name
                type: object
              skills:
                additionalProperties:
                  description: >-
                    An Agent Skill, with either `remoteContent` or `inline`. Its key is the `name`
                    in its SKILL.md.
                  properties:
                    _meta:
                      description: Served as the `_meta` of its SKILL.md.
                      x-kubernetes-preserve-unknown-fields: true
                    files:
                      description: The other files to read from that directory, such as `references/forms.md`.
                      items:
                        type: string
                      type: array
                    inline:
                      additionalProperties:
                        type: string
                      description: The text of SKILL.md and of the other files, by path.
                      type: object
                    path:
                      description: "Where it is served: `billing/refunds` gives `skill://billing/refunds/SKILL.md`. The key, unless stated."
                      type: string
                    remoteContent:
                      description: The URL of the directory that holds SKILL.md.
                      type: string
                    remoteSecret:
                      description: The SecretSource entry for reading `remoteContent`.
                      type: string
                  type: object
                description: Skills by name.
                type: object
            required:
            - service
            type: object
          status:
            description: What the operator made of the resource.
            properties:
              artifactId:
                description: A hash of the kind, namespace and name.
                type: string
              conditions:
                description: "`Ready`; `Reconciling` while the resource waits; `Stalled` while it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause and the fix.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True` or `False`; for an entry of a SecretSource, its phase."
                      type: string
                    type:
                      description: >-
                        What the condition is about. A SecretSource also has one for each entry, named
                        after it.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              message:
                description: What the resource does, or why it is not ready and how to fix that.
                type: string
              observedGeneration:
                description: >-
                  The `metadata.generation` that this status describes; -1 until the operator has
                  seen one.
                format: int64
                type: integer
              serviceId:
                description: The `serviceId` of the Service that it is attached to.
                type: string
              state:
                description: The same as `status`.
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
              status:
                description: "The `Ready` condition as one word: `READY`, `IN_PROGRESS` or `ERROR`."
                enum:
                - UNKNOWN
                - IN_PROGRESS
                - PREEXISTING
                - READY
                - ERROR
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Skills
        type: object
    served: true
    storage: true
    subresources:
      status: {}
