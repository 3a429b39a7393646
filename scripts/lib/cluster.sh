# etcd and kube-apiserver, and what we install on them.

# make_certificate STEM SUBJECT [OPENSSL_OPTION...] writes STEM.key and STEM.crt.
make_certificate() {
  quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}"
}

# issue_certificate AUTHORITY_STEM STEM SUBJECT [OPENSSL_OPTION...]
issue_certificate() {
  make_certificate "${@:2}" -CA "$1.crt" -CAkey "$1.key" -addext basicConstraints=critical,CA:FALSE
}

# write_kubeconfig FILE CREDENTIALS
write_kubeconfig() {
  install -m 600 /dev/stdin "$1" <<YAML
apiVersion: v1
kind: Config
current-context: stack
clusters:
  - name: stack
    cluster:
      server: $(<"$dir/apiserver/address")
      certificate-authority: $dir/apiserver/ca.crt
users:
  - name: stack
    user: {$2}
contexts:
  - name: stack
    context: {cluster: stack, user: stack}
YAML
}

launch_etcd() {
  local peer
  etcd_url=http://127.0.0.1:$(free_port)
  peer=http://127.0.0.1:$(free_port)
  # Only a power cut loses unsynced writes. A lone member wins its election as soon as it is held.
  define_part etcd ETCD_UNSAFE_NO_FSYNC=true "ETCD_UNSUPPORTED_ARCH=$(go_architecture)" \
    etcd --data-dir "$dir/etcd" --heartbeat-interval 20 --election-timeout 100 \
    --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  ready_when etcd answers "$etcd_url/health"
  launch etcd
}

launch_cluster() {
  local home=$dir/apiserver apiserver kubectl etcd_url port
  if ! apiserver=$(find_kubernetes kube-apiserver) || ! kubectl=$(find_kubernetes kubectl); then
    die "kube-apiserver or kubectl is missing; run scripts/install, or set KUBEBUILDER_ASSETS to their directory"
  fi
  ln -s "$(realpath -s "$kubectl")" "$dir/bin/kubectl"
  launch_etcd

  mkdir "$home"
  make_certificate "$home/ca" /CN=stack-cluster
  make_certificate "$home/tokens" /CN=service-accounts
  issue_certificate "$home/ca" "$home/server" /CN=apiserver \
    -addext subjectAltName=IP:127.0.0.1,DNS:localhost,IP:10.0.0.1 # The last is its Service's.
  issue_certificate "$home/ca" "$home/admin" /O=system:masters/CN=admin
  port=$(free_port)
  echo "https://127.0.0.1:$port" >"$home/address"
  publish APISERVER "$(<"$home/address")"
  publish KUBECONFIG "$home/kubeconfig"
  publish KUBECACHEDIR "$home/kubectl-cache"
  write_kubeconfig "$KUBECONFIG" "client-certificate: $home/admin.crt, client-key: $home/admin.key"

  # Without a grace period for watches, an open one holds up a stop for a minute.
  define_part apiserver "$(realpath -s "$apiserver")" --etcd-servers "$etcd_url" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
    --tls-cert-file "$home/server.crt" --tls-private-key-file "$home/server.key" \
    --client-ca-file "$home/ca.crt" --authorization-mode RBAC \
    --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$home/tokens.crt" --service-account-signing-key-file "$home/tokens.key" \
    --shutdown-watch-termination-grace-period 1s --shutdown-send-retry-after
  ready_when apiserver cluster_serves
  await_part etcd
  launch apiserver
}

ask_cluster() {
  local home=$dir/apiserver
  answers --cacert "$home/ca.crt" --cert "$home/admin.crt" --key "$home/admin.key" "$(<"$home/address")$1"
}

cluster_serves() { ask_cluster /readyz && ask_cluster /api/v1/namespaces/default; }

apply_crds() { quietly kubectl apply --validate=false -f "$root/schemas/crds/"; }

await_crds() {
  await apiserver kubectl wait --for=condition=Established --timeout=10s -f "$root/schemas/crds/"
}

# Leaves the service account's credentials in D/bridge/kubeconfig.
apply_rbac() {
  local token
  quietly kubectl apply --validate=false -f "$root/schemas/rbac/"
  quietly kubectl create rolebinding edgejobs-bridge-secrets --namespace default \
    --clusterrole edgejobs-bridge-secrets --serviceaccount edgejobs:edgejobs-bridge
  token=$(kubectl create token edgejobs-bridge --namespace edgejobs --duration 8760h)
  mkdir -p "$dir/bridge"
  write_kubeconfig "$dir/bridge/kubeconfig" "token: $token"
}
