# Bringing the stack up and down.

declare -A needs=(
  [apiserver]='' [crds]=apiserver [rbac]=apiserver [registry]='' [containerd]='' [broker]=''
  [bridge]='crds rbac broker' [nodes]='crds broker containerd registry'
)
declare -A tools=(
  [apiserver]='etcd openssl curl' [registry]='docker-registry htpasswd skopeo umoci curl'
  [containerd]='containerd ctr' [broker]='mosquitto openssl' [nodes]=pgrep
)
declare -A wanted=()

want() {
  local piece tool
  for piece; do
    [[ -n ${needs[$piece]+known} ]] || die "--only takes ${!needs[*]}; not '$piece'"
    wanted[$piece]=yes
    for tool in ${tools[$piece]:-}; do
      have "$tool" || die "$tool is missing; scripts/install installs what the stack needs"
    done
    # shellcheck disable=SC2086 # A list of words.
    want ${needs[$piece]}
  done
}

wants() { [[ -n ${wanted[$1]:-} ]]; }

# The watchdog is a part, so that `down` ends it.
watch_owner() {
  local birth
  read_birth "$owner" || die "--owner: there is no process $owner"
  define_part watchdog "$root/scripts/lib/watchdog" "$owner" "$birth" "$dir"
  launch watchdog
}

# Whatever is slow to start is launched first, and awaited only when something needs it.
start_pieces() {
  if wants apiserver; then launch_cluster; fi
  if wants broker; then "launch_$broker"; fi
  if wants registry; then start_registries; fi
  if wants containerd; then each_node launch_containerd; fi
  if wants nodes; then each_node launch_demo; fi
  if wants apiserver; then await_part apiserver; fi
  if wants crds; then apply_crds; fi
  if wants rbac; then apply_rbac; fi
  if wants crds; then await_crds; fi
  if wants broker; then "await_$broker"; fi
  if wants containerd; then each_node await_containerd; fi
  if wants nodes; then each_node await_demo; fi
  if wants bridge; then launch_bridge; fi
  if wants nodes; then each_node launch_node; fi
  if wants bridge && wants nodes; then each_node await_online; fi
}

each_node() {
  local number
  for ((number = 1; number <= nodes; number++)); do "$1" "$number"; done
}

up() {
  local pieces name
  IFS=', ' read -ra pieces <<<"$only"
  [[ $broker == @(mosquitto|nats) ]] || die "--broker takes mosquitto or nats; not '$broker'"
  if [[ -n $containerd ]]; then use_version containerd "$containerd" || die "cannot fetch containerd $containerd"; fi
  if [[ -n $mosquitto ]]; then use_version mosquitto "$mosquitto" || die "cannot fetch Mosquitto $mosquitto"; fi
  want "${pieces[@]}"
  if wants containerd && ((EUID != 0)); then die "containerd needs root to unpack images; run this with sudo"; fi
  if wants broker && [[ -z $bin ]]; then build_programs; fi
  bin=$(realpath -m -- "${bin:-$root/build/bin}")

  claim_folder
  trap end_parts EXIT
  trap 'exit 130' INT TERM HUP
  shorten_folder
  if [[ -n $owner ]]; then watch_owner; fi
  (umask 077 && echo "export PATH=${dir@Q}/bin:${bin@Q}:\"\$PATH\"" >"$dir/env")
  PATH=$dir/bin:$bin:$PATH
  start_pieces
  for name in $(part_names); do require_running "$name"; done
  touch "$dir/parts/up"
  trap - EXIT
  say "The stack is up. To use it: source $(printf %q "$(realpath "$dir")/env")"
}

end_parts() {
  local name
  trap '' INT TERM HUP
  for name in $(part_names); do send_kill "$name"; done
  for name in $(part_names); do kill_part "$name"; done
  release_folder
}

down() {
  is_stack_folder || return 0
  lock_folder
  end_parts
}
