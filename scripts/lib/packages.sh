# Installs the packages of packages.txt.

is_installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# missing_packages PURPOSE...
missing_packages() {
  local purpose package program
  while read -r purpose package program; do
    [[ -n $package && " $* " == *" $purpose "* ]] || continue
    if [[ -n $program ]] && have "$program"; then continue; fi
    is_installed "$package" || echo "$package"
  done <"$root/scripts/lib/packages.txt"
}

# install_packages PURPOSE...
install_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  if ((${#missing[@]} == 0)) || [[ -n ${EDGEJOBS_NO_INSTALL:-} ]]; then return; fi
  if ! have apt-get || ! have dpkg-query; then
    say "EdgeJobs installs packages only on Debian and Ubuntu. Install your system's equivalents of these:"
    printf '  %s\n' "${missing[@]}" >&2
    die "then run this again with EDGEJOBS_NO_INSTALL=1"
  fi
  say "Installing with apt-get, which needs root: ${missing[*]}"
  say "No system service is started or left enabled."
  as_root "$root/scripts/lib/apt-install" "${missing[@]}"
}
