# Installs kube-apiserver, kubectl, helm, cosign and a kubelet, which Debian does not package in a recent version.

kubernetes_version=1.34.1
kubernetes_releases=${KUBERNETES_RELEASES:-https://dl.k8s.io/release}
helm_version=4.2.0
helm_releases=${HELM_RELEASES:-https://get.helm.sh}

# fetch_with_conda FOLDER "PACKAGE..." PROGRAM...
fetch_with_conda() {
  local conda packages prefix=$1/conda-$3
  read -ra packages <<<"$2"
  conda=$(type -P micromamba || type -P conda) || return 1
  say "Taking ${*:3} from conda-forge, with $conda."
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2 &&
    env --chdir "$prefix/bin" cp --dereference "${@:3}" "$1"
}

# download ADDRESS CHECKSUM_SUFFIX FILE
download() {
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --fail-early \
    --output "$3.sha256" "$1$2" --output "$3" "$1" || return
  sha256sum --check --status <<<"$(head --bytes 64 "$3.sha256")  $3" || die "$1 does not match its checksum"
}

# fetch_release FOLDER PROGRAM...
fetch_release() {
  local program address
  say "Downloading them from $kubernetes_releases."
  for program in "${@:2}"; do
    address=$kubernetes_releases/v$kubernetes_version/bin/linux/$(go_architecture)/$program
    download "$address" .sha256 "$1/$program" ||
      die "cannot download $address; put ${*:2} in PATH or in \$KUBEBUILDER_ASSETS"
  done
}

# put_in_place FOLDER PROGRAM...: each gets its name last, so that an interrupted copy is not taken for a program.
put_in_place() {
  local program
  for program in "${@:2}"; do
    as_root install -D "$1/$program" "$kubernetes_home/$program.new"
    as_root mv "$kubernetes_home/$program.new" "$kubernetes_home/$program"
  done
}

# install_kubernetes WORK_FOLDER
install_kubernetes() {
  local minor=${kubernetes_version%.*}
  if find_kubernetes kube-apiserver kubectl >/dev/null; then return; fi
  say "Installing kube-apiserver and kubectl $minor in $kubernetes_home, which needs root."
  fetch_with_conda "$1" "kubernetes-server=$minor kubernetes-client=$minor" kube-apiserver kubectl ||
    fetch_release "$1" kube-apiserver kubectl
  put_in_place "$1" kube-apiserver kubectl
}

# install_kubelet WORK_FOLDER: and what else a cluster needs to run pods.
install_kubelet() {
  local minor=${kubernetes_version%.*} control=(kube-controller-manager kube-scheduler) node=(kube-proxy kubelet)
  if find_kubernetes "${control[@]}" "${node[@]}" >/dev/null; then return; fi
  say "Installing ${control[*]} ${node[*]} $minor in $kubernetes_home, which needs root."
  fetch_with_conda "$1" "kubernetes-server=$minor kubernetes-node=$minor" "${control[@]}" "${node[@]}" ||
    fetch_release "$1" "${control[@]}" "${node[@]}"
  put_in_place "$1" "${control[@]}" "${node[@]}"
}

# fetch_helm_release FOLDER
fetch_helm_release() {
  local address
  address=$helm_releases/helm-v$helm_version-linux-$(go_architecture).tar.gz
  say "Downloading it from $helm_releases."
  download "$address" .sha256sum "$1/helm.tar.gz" || die "cannot download $address; put helm in PATH"
  tar --extract --file "$1/helm.tar.gz" --directory "$1" --strip-components 1
}

# install_helm WORK_FOLDER
install_helm() {
  if find_kubernetes helm >/dev/null; then return; fi
  say "Installing helm ${helm_version%.*} in $kubernetes_home, which needs root."
  fetch_with_conda "$1" "kubernetes-helm=${helm_version%.*}" helm || fetch_helm_release "$1"
  put_in_place "$1" helm
}

# install_cosign WORK_FOLDER
install_cosign() {
  if find_kubernetes cosign >/dev/null; then return; fi
  say "Installing cosign 3 in $kubernetes_home, which needs root."
  fetch_with_conda "$1" cosign=3 cosign || die "cannot install cosign from conda-forge; put cosign 3 in PATH"
  put_in_place "$1" cosign
}
