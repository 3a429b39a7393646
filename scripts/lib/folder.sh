# The stack's directory, D. Files in it that are not ours are left alone.

our_entries='@(env|bin|logs|parts|etcd|apiserver|fleet|broker|bridge|registry|private-registry|edge-+([0-9]))'
# A socket's path has room for 104 bytes, and the longest is D/edge-NNNN/containerd.sock.ttrpc.
folder_bytes_max=70

is_stack_folder() { [[ -e $dir/parts/lock ]]; }

# Keeps `up` and `down` in one directory apart, until this script ends.
lock_folder() {
  exec 9>>"$dir/parts/lock"
  flock 9
}

list_our_entries() {
  local entry
  entries=()
  for entry in "$dir"/*; do
    # shellcheck disable=SC2053 # The right side is a pattern.
    if [[ ${entry##*/} == $our_entries ]]; then entries+=("$entry"); fi
  done
}

# Locks the directory and clears it of an earlier stack's files.
claim_folder() {
  local entries entry name pid
  list_our_entries
  is_stack_folder || ((${#entries[@]} == 0)) || die "${entries[0]} is not a stack's; choose another --dir"
  mkdir -p "$dir/parts"
  lock_folder
  for name in $(part_names); do
    if is_running "$name"; then die "a stack is running in $dir; run scripts/stack down there first"; fi
  done
  release_folder
  for entry in "${entries[@]}"; do
    [[ $entry == "$dir/parts" ]] || rm -rf "$entry"
  done
  rm -f "$dir"/parts/*.*
  mkdir "$dir/logs" "$dir/bin"
}

# A long path does not fit a socket's address, and one with a space does not survive an unquoted
# $MQTT_WATCH. The stack then reaches its directory through a link in /tmp.
shorten_folder() {
  local LC_ALL=C holder
  if [[ $dir =~ ^[A-Za-z0-9/._-]+$ ]] && ((${#dir} <= folder_bytes_max)); then return; fi
  holder=$(mktemp -d /tmp/edgejobs-link.XXXXXX)
  ln -s "$dir" "$holder/stack"
  echo "$holder" >"$dir/parts/link"
  dir=$holder/stack
}

# Undoes what the stack did outside its directory.
release_folder() {
  local target holder
  dir=$(realpath "$dir")
  # A containerd that was killed while it unpacked leaves a mount behind.
  while read -r target; do
    printf -v target %b "$target"
    if [[ $target == "$dir"/edge-*/* ]]; then umount --lazy "$target"; fi
  done < <(findmnt --raw --noheadings --output TARGET)
  if [[ -e $dir/parts/link ]]; then
    holder=$(<"$dir/parts/link")
    rm -f "$holder/stack" "$dir/parts/link"
    rm -df "$holder"
  fi
  rm -f "$dir/parts/up"
}

# Exports a variable here, and to whoever sources D/env.
publish() {
  export "$1=$2"
  printf 'export %s=%s\n' "$1" "${2@Q}" >>"$dir/env"
}
