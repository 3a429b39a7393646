# The keys come from the Secret edgejobs-fleet, which `kubectl edgejobs export` prints. The chart never makes,
# changes or deletes it. docs/tasks/helm.md describes these values.

# Required. Build the target `bridge` of docker/Dockerfile, which holds the bridge and Mosquitto.
image:
  repository: ""
  tag: ""  # The chart's appVersion if empty.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  install: true

# Keeps each team to the nodes with its label, and records authors. See docs/tasks/access.md.
admissionPolicy: false

bridge:
  replicas: 2
  # The namespaces whose Secrets and ConfigMaps a job may use. The bridge can read none elsewhere.
  secretNamespaces: []
  # Run only the jobs and plans with these labels, such as edgejobs.io/trial=true.
  jobSelector: ""
  # Addresses of your own broker, if the bridge reaches it in another way than the devices do.
  brokers: []
  logFormat: text
  logLevel: info
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # If empty, pods keep off KubeEdge's edge nodes.
  affinity: {}

mosquitto:
  # Turn it off to use the broker that the fleet names.
  enabled: true
  # Any image with sh and Mosquitto 2.0, as a full reference. If empty, the one above.
  image: ""
  service:
    type: LoadBalancer
    port: 8883
    nodePort: 0  # Any free one if 0.
    websocketPort: 0  # A second port, for wss:// addresses. None if 0.
    annotations: {}
    loadBalancerSourceRanges: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Set the three numbers to null where the cluster assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

# These need the Prometheus Operator.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  interval: 30s
  # Those that your Prometheus selects by.
  labels: {}
