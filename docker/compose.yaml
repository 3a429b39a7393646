# A whole EdgeJobs installation, which runs one job. docs/tasks/docker.md describes it.
name: edgejobs

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    BASE_IMAGE: ${BASE_IMAGE:-docker.io/library/debian:12-slim}
    CMAKE_OPTIONS:
    KUBERNETES_RELEASES:

# Runs a service's command once the operator has handed it its keys. Conditions in depends_on would not do:
# podman-compose 1.0 ignores them.
x-with-keys: &with-keys
  - sh
  - -c
  - 'trap exit TERM; until [ -e /keys/ready ]; do sleep 0.5; done; exec "$$@"'
  - with-keys

# Of the services that share an image, the first builds it.
x-services: &services
  image: localhost/edgejobs-services
  pull_policy: never

x-node: &node
  image: localhost/edgejobs-node
  pull_policy: never
  entrypoint: *with-keys
  command: [run-node]
  # containerd mounts each layer to unpack it.
  cap_add: [SYS_ADMIN]
  security_opt: [apparmor=unconfined]
  networks: [edge]
  depends_on: [broker, registry]

services:
  etcd:
    <<: *services
    build: {<<: *build, target: services}
    command:
      - etcd
      - --data-dir=/data/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    environment:
      ETCD_UNSUPPORTED_ARCH: arm64
    volumes: [etcd-data:/data]
    networks: [storage]
    attach: false

  apiserver:
    <<: *services
    entrypoint: *with-keys
    command:
      - kube-apiserver
      - --etcd-servers=http://etcd:2379
      - --advertise-address=127.0.0.1
      - --tls-cert-file=/keys/server.crt
      - --tls-private-key-file=/keys/server.key
      - --client-ca-file=/keys/ca.crt
      - --authorization-mode=RBAC
      - --endpoint-reconciler-type=none
      - --service-cluster-ip-range=10.0.0.0/24
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/keys/tokens.crt
      - --service-account-signing-key-file=/keys/tokens.key
      - --shutdown-watch-termination-grace-period=1s
      - --shutdown-send-retry-after
    volumes: [apiserver-keys:/keys:ro]
    networks: [storage, cloud]
    depends_on: [etcd]
    attach: false

  broker:
    <<: *services
    entrypoint: *with-keys
    command: [mosquitto, -c, /keys/mosquitto.conf]
    volumes: [broker-keys:/keys:ro, broker-data:/data]
    networks: [cloud, edge]

  registry:
    <<: *services
    command: [docker-registry, serve, /etc/registry.yaml]
    volumes: [registry-data:/data]
    networks: [cloud, edge]
    attach: false

  # It finds the cluster and its service account as it would in a pod.
  bridge:
    build: {<<: *build, target: bridge}
    entrypoint: *with-keys
    command: [edgejobs-bridge, --fleet-dir=/keys, --secret-namespaces=default]
    environment:
      KUBERNETES_SERVICE_HOST: apiserver
      KUBERNETES_SERVICE_PORT: "6443"
    volumes:
      - bridge-keys:/keys:ro
      - bridge-account:/var/run/secrets/kubernetes.io/serviceaccount:ro
    networks: [cloud]
    depends_on: [apiserver, broker]

  edge-1:
    <<: *node
    build: {<<: *build, target: node}
    volumes: [edge-1-keys:/keys:ro, edge-1-data:/data]

  # It has a token, and asks to join under its host name.
  edge-2:
    <<: *node
    hostname: edge-2
    volumes: [edge-2-keys:/keys:ro, edge-2-data:/data]

  # Makes all keys, enrolls the nodes, runs the job, and then stays as a place to run kubectl.
  operator:
    build: {<<: *build, target: operator}
    command: [docker/demo/run-operator]
    volumes:
      - operator-keys:/keys
      - operator-data:/data
      - apiserver-keys:/handout/apiserver
      - broker-keys:/handout/broker
      - bridge-keys:/handout/bridge
      - bridge-account:/handout/bridge-account
      - edge-1-keys:/handout/edge-1
      - edge-2-keys:/handout/edge-2
    networks: [cloud]
    healthcheck:
      test: [CMD, test, -e, /tmp/job-completed]
      interval: 5s
      start_period: 10m

# An internal network has no route out, so none of these reaches another.
networks:
  storage: {internal: true}
  cloud: {internal: true}
  edge: {internal: true}

volumes:
  apiserver-keys:
  bridge-account:
  bridge-keys:
  broker-data:
  broker-keys:
  edge-1-data:
  edge-1-keys:
  edge-2-data:
  edge-2-keys:
  etcd-data:
  operator-data:
  operator-keys:
  registry-data:
