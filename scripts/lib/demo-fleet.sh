# The fleet of `scripts/demo --dashboard`: the stack's real nodes, simulated ones, and work for them.

demo_processes=()

# in_background LOG COMMAND...
in_background() {
  setpriv --pdeathsig KILL "${@:2}" &>>"$dir/logs/$1.log" &
  demo_processes+=($!)
}

end_demo_fleet() { ((${#demo_processes[@]} == 0)) || kill "${demo_processes[@]}" 2>/dev/null || true; }

start_simulated_nodes() {
  local site first=1
  for site in bergen:36 berlin:48 lisbon:24 lyon:36 oslo:48 turin:48; do
    in_background simulator "$bin/edgejobs-fleet-sim" --fleet-dir "$dir/fleet" --first "$first" --nodes "${site#*:}" \
      --label fleet=tills --label "site=${site%:*}" --delay-ms 2500 --flaky-image registry.example/shop/catalogue:v42
    first=$((first + ${site#*:}))
  done
  wait_for has_online_nodes $((first + 2))
}

has_online_nodes() { (($(kubectl edgejobs nodes --online --output name | wc --lines) >= $1)); }

start_waiting_devices() {
  local node
  kubectl edgejobs token create new-shops --label fleet=kiosks --output "$dir/new-shops.token"
  for node in kiosk-1 kiosk-2; do
    in_background "$node" "$bin/edgejobs-edgecore" --join "$dir/new-shops.token" --node-name "$node" \
      --state-dir "$dir/$node" --runtime-socket "$dir/edge-1/containerd.sock"
  done
  kubectl edgejobs enroll spare-1 --label fleet=spares --output "$dir/spare-1.join"
}

start_rollouts() {
  kubectl label edgenodes edge-{1,2,3} fleet=lab site=lab
  kubectl edgejobs plan tills -l fleet=tills --target app --version v2.0.0 --canary 3,10% --soak 5s --concurrency 12 --no-wait
  kubectl edgejobs pull registry.example/shop/catalogue:v42 -l fleet=tills --name catalogue --concurrency 60 --no-wait
  kubectl edgejobs pull "$REGISTRY/demo/app:v2" -l fleet=lab --name lab-images --site-label site
  kubectl edgejobs plan lab -l fleet=lab --target demo --version v2.0.0 --canary 1
  # This version fails its health check, so the canary rolls back.
  kubectl edgejobs plan lab --version v3.0.0 --no-wait
}

# Whenever the tills are ready, they get the next release.
keep_releasing() {
  local minor
  for ((minor = 1; ; minor++)); do
    until kubectl wait --for=condition=Ready nodeplan/tills --timeout=2s; do sleep 1; done
    sleep 15
    kubectl edgejobs plan tills --version "v2.$minor.0" --no-wait
  done
}

# open_dashboard UID GID [NAME=VALUE...]: runs it as the user who started the demo, whose browser it opens.
open_dashboard() {
  local config
  start_simulated_nodes
  start_waiting_devices >/dev/null
  start_rollouts >/dev/null
  in_background releases bash -c "$(declare -f keep_releasing); keep_releasing"
  config=$dir/dashboard-kubeconfig
  install --mode 600 --owner "$1" <(kubectl config view --raw --flatten) "$config"
  chmod a+x "$dir"
  heading "kubectl edgejobs dashboard"
  setpriv --reuid "$1" --regid "$2" --clear-groups env "KUBECONFIG=$config" "${@:3}" "$bin/kubectl-edgejobs" dashboard &
  demo_processes+=($!)
  wait $!
}
