# What every script needs: where things are, and how to speak.

shopt -s inherit_errexit nullglob
unset CDPATH

# shellcheck disable=SC2034 # Not every script uses it.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# Shared by all checkouts. Anything in it may be deleted.
# shellcheck disable=SC2034 # Not every script uses it.
cache=${EDGEJOBS_CACHE_DIR:-${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/edgejobs}
# Not in a home directory, so that it is found with and without sudo.
kubernetes_home=/usr/local/lib/edgejobs-kubernetes
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

have() { type -P "$1" >/dev/null; }

# Prints the paths of programs such as kube-apiserver and kubectl, and fails if one is missing.
find_kubernetes() {
  PATH=$PATH${KUBEBUILDER_ASSETS:+:$KUBEBUILDER_ASSETS}:$kubernetes_home type -P "$@"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "\`$*\` failed: $output"
}

# Keeps the settings that our scripts and tests read, which sudo would drop.
as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    have sudo || die "this needs root, and there is no sudo; run it as root"
    sudo --set-home env "PATH=$PATH" "KUBEBUILDER_ASSETS=${KUBEBUILDER_ASSETS:-}" "CI=${CI:-}" \
      "DEBIAN_ARCHIVE=${DEBIAN_ARCHIVE:-}" "EDGEJOBS_VERSIONS_DIR=${EDGEJOBS_VERSIONS_DIR:-}" \
      ${KUBEEDGE_FIXTURES:+"KUBEEDGE_FIXTURES=$KUBEEDGE_FIXTURES"} "$@"
  fi
}

# become_root COMMAND...: hands the rest of the work to the command, run as root.
become_root() {
  if ((EUID == 0)); then exec "$@"; fi
  say "containerd needs root to unpack images, so the rest runs with sudo."
  as_root "$@"
}

# Prints the address of Debian's archive: $DEBIAN_ARCHIVE, or else the one that this machine's apt uses.
debian_archive() {
  # shellcheck disable=SC2016 # apt fills it in.
  local archive=${DEBIAN_ARCHIVE:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    'Component: main' 'Identifier: Packages' 2>/dev/null | grep --max-count 1 -E '/debian/?$')}
  [[ -n $archive ]] || { say "This machine's apt does not use Debian's archive; set DEBIAN_ARCHIVE to a mirror." && return 1; }
  echo "$archive"
}

go_architecture() {
  case $HOSTTYPE in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    arm*) echo arm ;;
    *) echo "$HOSTTYPE" ;;
  esac
}
