# Other versions of containerd and Mosquitto than this machine's, from the Debian suites that have them. They are
# unpacked in a directory of their own, with an apt state of their own, so the machine's packages stay as they are.

declare -A suites=(
  [containerd-1.6]=bookworm [containerd-1.7]=trixie [containerd-2]=sid
  [mosquitto-2.0]=bookworm [mosquitto-2.1]=sid
)
# Not in a home directory, so that it is found with and without sudo.
versions_home=${EDGEJOBS_VERSIONS_DIR:-/usr/local/lib/edgejobs-versions}

# require_known_version PROGRAM VERSION
require_known_version() {
  [[ -n ${suites[$1-$2]:-} ]] ||
    die "there is no $1 $2; the stack has: $(printf '%s\n' "${!suites[@]}" | sort | sed 's/-/ /' | paste -sd , | sed 's/,/, /g')"
}

# has_version PROGRAM VERSION: whether the one in PATH is of that version.
has_version() {
  local flag=--version
  [[ $1 == containerd ]] || flag=-h
  [[ $("$1" "$flag" 2>/dev/null || true) =~ \ v?([0-9]+\.[0-9]+\.) && ${BASH_REMATCH[1]} == "$2".* ]]
}

# unpack_packages SUITE ROOT VERB PACKAGE...: `install` takes all that they depend on too, and `download` does not.
unpack_packages() {
  local suite=$1 target=$2 verb=$3 work=$2.apt archive apt
  archive=$(debian_archive) || return
  mkdir -p "$work"/{lists,archives}/partial "$work/none"
  touch "$work/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" >"$work/sources.list"
  # The hooks of this machine's apt would act on the machine's own files.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$work/apt.conf"
  apt=(apt-get -qq -c "$work/apt.conf" -o "Dir::State=$work" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none" -o Acquire::Languages=none
    -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)" --download-only --no-install-recommends)
  "${apt[@]}" update --error-on=any && env --chdir "$work/archives" "${apt[@]}" "$verb" "${@:4}" || return
  for archive in "$work"/archives/*.deb; do dpkg-deb --extract "$archive" "$target" || return; done
  rm -rf "$work"
}

# unpack_containerd SUITE FOLDER. It runs with this machine's libraries and runc.
unpack_containerd() {
  unpack_packages "$1" "$2/root" download containerd && ln -s root/usr/bin "$2/bin"
}

# unpack_mosquitto SUITE FOLDER. It runs with its suite's loader and libraries.
unpack_mosquitto() {
  local loader
  unpack_packages "$1" "$2/root" install mosquitto || return
  loader=$(find "$2/root" -path '*-linux-gnu*/ld-linux*' -print -quit)
  ln -s --relative "$loader" "$2/loader"
  ln -s --relative "${loader%/*}" "$2/lib"
  ldconfig -n "$2/lib/"
  install -D "$root/scripts/lib/unpacked-mosquitto" "$2/bin/mosquitto"
}

# fetch_version PROGRAM VERSION: makes $versions_home/PROGRAM-VERSION/bin, unless it is there. It needs root.
fetch_version() (
  local folder=$versions_home/$1-$2 suite=${suites[$1-$2]}
  mkdir -p "$versions_home" && exec 8>"$folder.lock" && flock 8 || exit
  [[ ! -e $folder ]] || exit 0
  say "Unpacking $1 $2 from Debian's $suite in $folder."
  # The directory gets its name last, so that an interrupted download is not taken for a program.
  rm -rf "$folder.new"
  trap 'rm -rf "$folder.new"' EXIT
  umask 022
  "unpack_$1" "$suite" "$folder.new" >&2 || exit
  PATH=$folder.new/bin:$PATH has_version "$1" "$2" || die "Debian's $suite no longer has a $1 $2 that runs here"
  mv "$folder.new" "$folder"
)

# use_version PROGRAM VERSION: puts it first in PATH, or fails if it cannot be fetched.
use_version() {
  require_known_version "$1" "$2"
  if has_version "$1" "$2"; then return; fi
  [[ -e $versions_home/$1-$2 ]] || fetch_version "$1" "$2" || return
  PATH=$versions_home/$1-$2/bin:$PATH
}
