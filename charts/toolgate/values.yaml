image:
  # No image is published: build one with `make image`.
  repository: toolgate
  # The chart's appVersion if empty.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, which must exist in the release's namespace and in each gateway namespace.
  pullSecrets: []

logLevel: info
# json or text.
logFormat: json
# "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0

crds:
  # The CRDs are upgraded with the release, and are kept when it is uninstalled.
  install: true

rbac:
  # Let the built-in admin, edit and view roles cover toolgate's kinds.
  aggregate: true

# Organizations other than a namespace's own name, each with the namespaces that may ask for it:
#   reshapr: [shop, billing]
organizations: {}

# Each pool is a set of proxies in a gateway namespace of its own.
pools:
  default:
    # The release's namespace, a hyphen and the pool's name if empty.
    namespace: ""
    createNamespace: true
    # The namespaces that may use the pool. A final * matches any text.
    namespaces: ["*"]
    # Whether "Default Gateway Group" selects it.
    default: true
    # A GatewayGroup selects the pool if it has all of these. Required once there are two pools.
    labels: {}
    # Where clients reach the pool. If empty: the Ingress's host, or else the Service's address.
    publicUrl: ""
    # The proxies' environment variables that each namespace may read with ${env:NAME}:
    #   shop: [SHOP_TOKEN]
    env: {}
    # Overrides `proxy`, below, for this pool.
    proxy: {}

operator:
  # The namespaces whose resources are served. If any are listed, the operator is given roles in
  # those alone; if none are, it can read every Secret in the cluster.
  watchNamespaces: []
  # One leads and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  networkPolicy:
    enabled: false
    # Peers that may read metrics; all if empty.
    metricsFrom: []
    # Egress rules; no restriction if empty. They must allow DNS and the API server.
    egress: []
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  # Set runAsUser and runAsGroup to null on OpenShift.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Pods are spread over these node labels where that is possible.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]

# What every pool starts from.
proxy:
  # With null, or with autoscaling, the Deployment leaves the number to others.
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2560Mi}
  # How long a pod that is stopping still accepts calls, while load balancers drop it.
  drainDelaySeconds: 5
  terminationGracePeriodSeconds: 45
  service: {type: ClusterIP, port: 7777, annotations: {}}
  # A kubernetes.io/tls Secret in the gateway namespace, with which the proxies serve HTTPS themselves.
  tlsSecretName: ""
  # Where proxies share the credentials that users enter. Only plans with useElicitation need it.
  credentialStore:
    # A Secret in the gateway namespace whose key `url` is the address of your Valkey server.
    urlSecretName: ""
    # Or one small Valkey for the pool. It keeps nothing on disk: if it restarts, users are asked again.
    valkey:
      enabled: false
      # A Secret in the gateway namespace whose key `password` holds letters and digits.
      passwordSecretName: ""
      image: valkey/valkey:9-alpine
      maxMemory: 96mb
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 192Mi}
  # OpenTelemetry traces. Other OTEL_* variables go in `env`, where they win over these.
  tracing:
    # An OTLP receiver, such as http://collector.monitoring:4318. Traces are off if empty.
    endpoint: ""
    # http/protobuf or grpc.
    protocol: http/protobuf
    # The share of requests to trace, of those whose caller has not decided.
    sampleRatio: 1
    # A Secret in the gateway namespace whose key `headers` holds name=value,name=value.
    headersSecretName: ""
    resourceAttributes: {}
  ingress:
    enabled: false
    className: ""
    host: ""
    annotations: {}
    # The Secret, in the gateway namespace, with the host's certificate.
    tlsSecretName: ""
  httpRoute:
    enabled: false
    parentRefs: []
    hostnames: []
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  networkPolicy:
    enabled: false
    # Peers that may call MCP; all if empty.
    from: []
    metricsFrom: []
    # If there are any, they must allow DNS, the API server, the backends and the collector of traces.
    egress: []
  extraArgs: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]

# This and prometheusRule need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts cover every toolgate that Prometheus scrapes, so one release is enough to hold them.
prometheusRule:
  enabled: false
  # The release's namespace if empty.
  namespace: ""
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # The release's namespace if empty.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
