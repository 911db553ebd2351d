kafka:
  # Required: the bootstrap addresses, as a list or separated by commas.
  brokers: ""

# Any of the worker's settings, as in its settings file. They go into a ConfigMap, so keep secrets out.
# `name`, which the topics and the consumer group are named after, is by default the release's name.
settings:
  # Use "::" in an IPv6 cluster.
  metrics_host: 0.0.0.0
  metrics_port: 9464
  topics:
    # For the events topic, if it does not exist. It is also the most replicas that can share the work.
    input_partitions: 6

# Kafka and schema registry properties that come from existing Secrets.
credentials: []
#  - {setting: kafka.sasl.password, secret: kafka-user, key: password}
#  - {setting: kafka.ssl.ca.pem, secret: kafka-ca, key: ca.crt}

replicaCount: 1

image:
  # Build the Dockerfile, and push it to where the cluster can pull it.
  repository: shoal-worker
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica keeps about one core busy at full load. The limit leaves room for the index of 65 million waiting
# events, and for the page cache of their files.
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 3Gi}

# Events wait on the node's disk, and a new pod reads them from Kafka again. With a claim, it is ready in seconds.
# To change this in a release that exists, first `kubectl delete statefulset RELEASE-shoal`. Nothing is lost.
persistence:
  enabled: false
  # A quarter more than settings.state.max_size.
  size: 40Gi
  storageClass: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# /healthz passes during a restore, however long. It fails once the loop has not turned for three minutes.
startupProbe: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
terminationGracePeriodSeconds: 30

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The worker does not use the Kubernetes API. Name an existing account where Kafka needs a cloud identity.
serviceAccountName: ""
nameOverride: ""
fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# These two are for the workers alone.
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Answers over HTTP, from a Deployment of its own. It also sets settings.serve.enabled for the workers.
serve:
  enabled: false
  replicaCount: 2
  # An existing Secret with the callers' token under `token`. By default the chart makes one, and keeps it across
  # upgrades. `helm template` and Argo CD cannot keep it, so give your own there.
  tokenSecret: ""
  # A pod uses up to one core. A limit on it would add pauses.
  resources:
    requests: {cpu: 1, memory: 512Mi}
    limits: {memory: 3Gi}
  # Replaces replicaCount. The percentage is of the requested CPU.
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 60}

# Needs the Prometheus operator. `labels` are those by which your Prometheus selects it.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# Needs the Prometheus operator, and the ServiceMonitor.
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
  # Fields to replace, by alert, such as {ShoalLabelsSilent: {for: 2d}}.
  overrides: {}
  # Where your copy of docs/runbooks.md can be read. Each alert then links to its section.
  runbookUrl: ""

# ConfigMaps for Grafana's sidecar. One release's dashboards show all releases, so enable them once.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may read the metrics. By default every pod in the cluster.
  metricsFrom:
    - namespaceSelector: {}
  # The peers that may reach `serve`: its callers, and Prometheus. By default the release's namespace.
  serveFrom:
    - podSelector: {}
  # Rules beside DNS. By default: ports 9092 to 9094, and those of the brokers, the registry and the login's endpoints.
  egress: []

# Scaling on the lag of the events and served topics. Needs KEDA, and replaces replicaCount.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 6
  # The records that may wait for each replica.
  lagThreshold: 100000
  # The name of a TriggerAuthentication, where Kafka needs a login or a certificate.
  authentication: ""
  # More fields of KEDA's Kafka trigger, such as `tls`, `sasl` or other `bootstrapServers`.
  metadata: {}
