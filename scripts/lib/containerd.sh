# One private containerd for each node.

launch_containerd() {
  local home=$dir/edge-$1 snapshotter=overlayfs
  mkdir -p "$home/containerd/cni"
  # An overlay cannot be stacked on another, which is what a container's root is.
  if [[ $(stat --file-system --format %T "$home") == overlay* ]]; then snapshotter=native; fi
  # The registry's port is a free one, so the examples need another name for it.
  # `registry.mirrors` would turn containerd 2's transfer service off, which is how users pull.
  mkdir -p "$home/containerd/hosts/registry.localhost"
  if wants registry; then echo "[host.'http://$REGISTRY']" >"$home/containerd/hosts/registry.localhost/hosts.toml"; fi
  # Unless told otherwise, containerd speaks plain HTTP to any port of 127.0.0.1.
  cat >"$home/containerd.toml" <<TOML
version = 2
root = "$home/containerd/root"
state = "$home/containerd/state"
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.nri.v1.nri",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]

[grpc]
address = "$home/containerd.sock"

[ttrpc]
address = "$home/containerd.sock.ttrpc"

# containerd 2 unpacks only for the snapshotters that are named here.
[[plugins."io.containerd.transfer.v1.local".unpack_config]]
platform = "linux"
snapshotter = "$snapshotter"

[plugins."io.containerd.grpc.v1.cri"]
stream_server_address = "127.0.0.1"
stream_server_port = "0"
containerd.snapshotter = "$snapshotter"
# containerd 2 ignores the snapshotter in a config of this version that names no runtime.
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
cni.bin_dir = "$home/containerd/cni"
cni.conf_dir = "$home/containerd/cni"
registry.config_path = "$home/containerd/hosts"
TOML
  [[ -e $dir/bin/ctr ]] || ln -s "$(type -P ctr)" "$dir/bin/ctr"
  # It finds its shim through PATH.
  define_part "containerd-$1" env "PATH=$PATH" containerd --config "$home/containerd.toml"
  ready_when "containerd-$1" containerd_serves "$home/containerd.sock"
  launch "containerd-$1"
}

# ctr waits a whole second before it tries a socket again, so it is asked only once there is a listener.
containerd_serves() {
  grep -q " $1\$" /proc/net/unix && ctr --address "$1" --connect-timeout 2s version
}

await_containerd() { await_part "containerd-$1"; }
