# A part is one process of the stack. In D/parts, NAME.argv holds its command and NAME.ready a command that
# succeeds once it serves, each with one argument a line. NAME.pid says which process it is.

start_seconds_max=180
stop_seconds_max=15

# define_part NAME COMMAND...
define_part() { printf '%s\n' "${@:2}" >"$dir/parts/$1.argv"; }

# ready_when NAME COMMAND...
ready_when() { printf '%s\n' "${@:2}" >"$dir/parts/$1.ready"; }

answers() { curl --disable --silent --fail --noproxy '*' --max-time 5 "$@"; }

# Sets `birth` to a live process's start time, which tells it from a later one with the same id.
read_birth() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  birth=${fields[19]}
  # A zombie keeps its sockets until its last thread has gone.
  [[ ${fields[0]} != Z ]] || ((fields[17] > 1))
}

# is_alive PID BIRTH
is_alive() {
  local birth
  read_birth "$1" && [[ $birth == "$2" ]]
}

# Sets `pid` if the part runs.
is_running() {
  local born
  [[ -s $dir/parts/$1.pid ]] && read -r pid born <"$dir/parts/$1.pid" && is_alive "$pid" "$born"
}

# Starts a part in a session of its own, holding none of our caller's files.
launch() {
  local argv pid birth descriptor
  if is_running "$1"; then return; fi
  mapfile -t argv <"$dir/parts/$1.argv"
  (
    for descriptor in /proc/self/fd/*; do
      descriptor=${descriptor##*/}
      ((descriptor <= 2)) || exec {descriptor}>&-
    done
    cd "$dir" && exec setsid env --default-signal "${argv[@]}"
  ) </dev/null >>"$dir/logs/$1.log" 2>&1 &
  pid=$!
  disown "$pid"
  if read_birth "$pid"; then echo "$pid $birth" >"$dir/parts/$1.pid"; fi
}

fail_part() {
  tail -n 25 "$dir/logs/$1.log" >&2
  die "$1 $2; above is the end of $(realpath "$dir/logs/$1.log")"
}

require_running() {
  local pid
  is_running "$1" || fail_part "$1" "has exited"
}

# await NAME COMMAND...: waits until the command succeeds, for as long as the part lives.
await() {
  local deadline=$((SECONDS + start_seconds_max))
  until "${@:2}" &>/dev/null; do
    require_running "$1"
    ((SECONDS < deadline)) || fail_part "$1" "is not ready after $start_seconds_max s"
    sleep 0.1
  done
}

await_part() {
  local check
  [[ -e $dir/parts/$1.ready ]] || return 0
  mapfile -t check <"$dir/parts/$1.ready"
  await "$1" "${check[@]}"
}

await_exit() {
  local pid deadline=$((SECONDS + stop_seconds_max))
  while is_running "$1"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.02
  done
}

send_kill() {
  local pid
  # Just after its launch, a part does not lead a group yet.
  if is_running "$1"; then kill -KILL -- "-$pid" "$pid" 2>/dev/null || true; fi
}

kill_part() {
  local pid birth agent=
  # An agent may die a moment after its launcher, and holds its state directory until then.
  if [[ $1 == edge-* ]] && is_running "$1"; then agent=$(pgrep --newest --parent "$pid") || true; fi
  send_kill "$1"
  await_exit "$1" || die "$1 outlived SIGKILL"
  for _ in {1..500}; do
    [[ -n $agent ]] && read_birth "$agent" || return 0
    sleep 0.02
  done
  die "the agent of $1 outlived SIGKILL"
}

stop_part() {
  local pid
  if is_running "$1"; then kill -TERM "$pid" 2>/dev/null || true; fi
  await_exit "$1" && return
  say "$1 still runs $stop_seconds_max s after SIGTERM; killing it"
  kill_part "$1"
}

part_names() {
  local files=("$dir"/parts/*.argv)
  ((${#files[@]} == 0)) || basename -s .argv "${files[@]}"
}

open_part() {
  [[ -e $dir/parts/up ]] || die "no stack is up in $dir; run scripts/stack up, or name its directory with --dir"
  [[ $1 != */* && -e $dir/parts/$1.argv ]] || die "the stack has no '$1'; it has: $(part_names | xargs)"
}
