# In place of Mosquitto: a NATS cluster of three, reached through its MQTT ports. It has mutual TLS and no ACLs.

nats_members=(1 2 3)

# nats_serves MONITOR_PORT MOSQUITTO_ARGUMENT...: a healthy member still hangs up on MQTT clients until the cluster
# has made its streams. The first client sets that off, and NATS wants it to be alone.
nats_serves() {
  answers "http://127.0.0.1:$1/healthz" && timeout 30 mosquitto_sub "${@:2}" -t ready -q 1 -E
}

# launch_nats_member NUMBER MQTT_PORT ROUTE_PORT ROUTES
launch_nats_member() {
  local name=broker-$1 fleet=$dir/fleet monitor_port observer
  monitor_port=$(free_port)
  cat >"$dir/broker/$name.conf" <<CONF
server_name: $name
listen: "127.0.0.1:$(free_port)"
http: "127.0.0.1:$monitor_port"
# MQTT sessions and retained messages live in JetStream.
jetstream {store_dir: "$dir/broker/data/$name"}
cluster {name: stack, listen: "127.0.0.1:$3", routes: [$4]}
mqtt {
  listen: "127.0.0.1:$2"
  stream_replicas: ${#nats_members[@]}
  tls {cert_file: "$fleet/broker.crt", key_file: "$fleet/broker.key", ca_file: "$fleet/ca.crt", verify: true, timeout: 10}
}
CONF
  define_part "$name" nats-server --config "$dir/broker/$name.conf"
  read -ra observer <<<"$(mosquitto_arguments "$2" "$fleet/observer")"
  ready_when "$name" nats_serves "$monitor_port" "${observer[@]}"
  launch "$name"
}

launch_nats() {
  local member ports=() route_ports=() addresses='' routes=''
  have nats-server || die "nats-server is missing; scripts/install installs what the stack needs"
  for member in "${nats_members[@]}"; do
    ports[member]=$(free_port)
    route_ports[member]=$(free_port)
    addresses+=${addresses:+,}mqtts://127.0.0.1:${ports[member]}
    routes+="${routes:+, }\"nats://127.0.0.1:${route_ports[member]}\""
  done
  mkdir -p "$dir/broker/data"
  publish EDGEJOBS_FLEET_DIR "$dir/fleet"
  publish BROKER "$addresses"
  quietly "$bin/kubectl-edgejobs" init --broker "$addresses"
  publish MQTT_WATCH "$(mosquitto_arguments "${ports[1]}" "$dir/fleet/observer")"
  publish MQTT_ADMIN "$MQTT_WATCH"
  for member in "${nats_members[@]}"; do
    launch_nats_member "$member" "${ports[member]}" "${route_ports[member]}" "$routes"
  done
}

await_nats() {
  local member
  for member in "${nats_members[@]}"; do await_part "broker-$member"; done
}
