# The broker, the bridge and the nodes, set up with the commands that an operator uses.

# mosquitto_arguments PORT STEM
mosquitto_arguments() { echo "-h 127.0.0.1 -p $1 --cafile $dir/fleet/ca.crt --cert $2.crt --key $2.key"; }

launch_mosquitto() {
  local fleet=$dir/fleet port observer_port
  port=$(free_port)
  observer_port=$(free_port)
  mkdir -p "$dir/broker/data"
  publish EDGEJOBS_FLEET_DIR "$fleet"
  publish BROKER "mqtts://127.0.0.1:$port"
  quietly "$bin/kubectl-edgejobs" init --broker "mqtts://127.0.0.1:$port" --observer-port "$observer_port" \
    --broker-data "$dir/broker/data"

  # A real fleet has no identity that may write everywhere.
  issue_certificate "$fleet/ca" "$dir/broker/admin" /CN=_admin
  printf '\nuser _admin\ntopic readwrite #\ntopic read %s\n' "\$SYS/#" >>"$fleet/mosquitto.acl"
  # Nor has it one that stands for many nodes, as a connection of edgejobs-fleet-sim may. These are a node's rights,
  # with a wildcard for its name, so that a check costs the same in a fleet of any size. Only the observers' listener
  # lets several connections have one identity.
  local node_rules
  node_rules=$(sed -n 's|^pattern \(.*\)/%u/|topic \1/+/|p' "$fleet/mosquitto.acl")
  printf '\nuser _simulator\n%s\n' "$node_rules" >>"$fleet/mosquitto.acl"
  publish BROKER_FOR_SHARING "mqtts://127.0.0.1:$observer_port"
  publish MQTT_WATCH "$(mosquitto_arguments "$observer_port" "$fleet/observer")"
  publish MQTT_ADMIN "$(mosquitto_arguments "$observer_port" "$dir/broker/admin")"

  define_part broker "$(type -P mosquitto)" -c "$fleet/mosquitto.conf"
  ready_when broker listens "$observer_port"
  launch broker
}

await_mosquitto() { await_part broker; }

launch_bridge() {
  publish BRIDGE_HTTP "127.0.0.1:$(free_port)"
  # With a fixed identity, a bridge that was killed takes its own Lease back at once.
  printf '%s\n' 'secretNamespaces: [default]' 'identity: stack' "httpAddress: $BRIDGE_HTTP" \
    >"$dir/bridge/config.yaml"
  define_part bridge "$bin/edgejobs-bridge" --config "$dir/bridge/config.yaml" \
    --fleet-dir "$dir/fleet" --kubeconfig "$dir/bridge/kubeconfig"
  launch bridge
}

launch_node() {
  local name=edge-$1 home=$dir/edge-$1 logs=
  quietly "$bin/kubectl-edgejobs" enroll "$name" --output "$home/join.yaml"
  # A busy or full host must fail no job.
  printf '%sThreshold: 100\n' cpu mem disk >"$home/config.yaml"
  # An agent of 0.1.0 refuses a key that it does not know.
  if [[ $("$bin/edgejobs-edgecore" --help) == *--inventory-interval* ]]; then
    logs="[tail, -n, \"{tail}\", $home/demo/greetings.log]"
    printf '%s\n' 'inventoryInterval: 2s' 'share: 127.0.0.1' >>"$home/config.yaml"
  fi
  print_targets "$1" >>"$home/config.yaml"
  [[ -z $logs ]] || echo "    logs: $logs" >>"$home/config.yaml"
  define_part "$name" "$bin/edgejobs-launcher" "$home/slots" \
    "$bin/edgejobs-edgecore" --config "$home/config.yaml" --join "$home/join.yaml" \
    --state-dir "$home/state" --runtime-socket "$home/containerd.sock"
  launch "$name"
}

is_online_or_stuck() {
  local pid
  is_running bridge || return 0
  [[ $(ask_cluster "/apis/edgejobs.io/v1/edgenodes/$1") =~ \"online\":\ *true ]]
}

await_online() {
  await "edge-$1" is_online_or_stuck "edge-$1"
  require_running bridge
}
