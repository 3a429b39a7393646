# The open registry, the one that asks for a password, and the images in them.

# push_image IMAGE FOLDER...: each directory becomes a layer.
push_image() {
  local layout=$2.oci layer
  quietly umoci init --layout "$layout"
  quietly umoci new --image "$layout:image"
  for layer in "${@:2}"; do
    tar --create --file "$layer.tar" --directory "$layer" --owner 0 --group 0 --mtime @0 --sort name .
    quietly umoci raw add-layer --image "$layout:image" "$layer.tar"
  done
  quietly skopeo --insecure-policy copy --dest-tls-verify=false --authfile "$dir/private-registry/auth.json" \
    "oci:$layout:image" "docker://$1"
  rm -r "$layout"
}

# fill_layer LAYER BYTES FOLDER: with the directory's files, or with random bytes if that is empty.
fill_layer() {
  if [[ -n $3 ]]; then cp -a -- "$3/." "$1"; else head --bytes "$2" /dev/urandom >"$1/random"; fi
}

# push_new_image IMAGE BYTES FOLDER
push_new_image() {
  local work
  [[ $1 == 127.0.0.1:*/* ]] || die "'$1' is not in a registry on 127.0.0.1; try \$REGISTRY/$1"
  # umoci and skopeo would split the stack's own path at a colon.
  work=$(mktemp -d)
  mkdir "$work/layer"
  (fill_layer "$work/layer" "$2" "$3" && push_image "$1" "$work/layer") || { rm -r "$work" && exit 1; }
  rm -r "$work"
}

push_demo_images() {
  local work=$dir/registry/layers version
  mkdir -p "$work"/{base/etc,v1/app,v2/app,sidecar}
  echo 'NAME="EdgeJobs demo"' >"$work/base/etc/os-release"
  seq 100000 >"$work/base/numbers"
  echo v1 | tee "$work/v1/app/version" "$work/v1/app/obsolete" >"$work/sidecar/version"
  echo v2 >"$work/v2/app/version"
  # This deletes a file of the layer below, which takes more of a snapshotter than adding one.
  touch "$work/v2/app/.wh.obsolete"
  push_image "$REGISTRY/demo/app:v1" "$work/base" "$work/v1"
  push_image "$REGISTRY/demo/app:v2" "$work/base" "$work/v1" "$work/v2"
  push_image "$REGISTRY/demo/sidecar:v1" "$work/base" "$work/sidecar"
  mkdir -p "$work/service/app"
  for version in v1.0.0 v2.0.0 v3.0.0; do
    sed "s/^version=.*/version=$version/" "$root/scripts/lib/demo-service" >"$work/service/app/service"
    chmod 755 "$work/service/app/service"
    push_image "$REGISTRY/demo/service:$version" "$work/service"
  done
  rm -r "$work"
}

# Prints a directory of registry storage that holds the demo images. They are built once for each version of
# this file and the demo service.
stored_demo_images() {
  local stored fresh
  stored=$cache/images-$(cat "${BASH_SOURCE[0]}" "$root/scripts/lib/demo-service" | sha256sum | cut -c 1-16)
  if [[ ! -d $stored ]]; then
    await_part registry
    push_demo_images
    fresh=$(mktemp -d "$stored.XXXXXX")
    cp -r "$dir/registry/data/." "$fresh"
    # Another stack may have been quicker.
    mv -T "$fresh" "$stored" 2>/dev/null || rm -r "$fresh"
  fi
  echo "$stored"
}

# launch_registry NAME PORT [MORE_SETTINGS]
launch_registry() {
  cat >"$dir/$1/config.yaml" <<YAML
version: 0.1
log: {level: warn}
storage:
  filesystem: {rootdirectory: $dir/$1/data}
  delete: {enabled: true}
http: {addr: "127.0.0.1:$2", secret: stack, relativeurls: true}
${3:-}
YAML
  define_part "$1" docker-registry serve "$dir/$1/config.yaml"
  ready_when "$1" listens "$2"
  launch "$1"
}

start_registries() {
  local private=$dir/private-registry images name
  mkdir -p "$dir/registry/data" "$private/data"
  publish REGISTRY "127.0.0.1:$(free_port)"
  publish PRIVATE_REGISTRY "127.0.0.1:$(free_port)"
  publish REGISTRY_USER puller
  publish REGISTRY_PASSWORD "$(head --bytes 15 /dev/urandom | base32)"
  htpasswd -niB -C 4 "$REGISTRY_USER" <<<"$REGISTRY_PASSWORD" >"$private/htpasswd"
  install -m 600 /dev/stdin "$private/auth.json" <<JSON
{"auths": {"$PRIVATE_REGISTRY": {"auth": "$(printf %s "$REGISTRY_USER:$REGISTRY_PASSWORD" | base64)"}}}
JSON
  launch_registry registry "${REGISTRY#*:}"
  launch_registry private-registry "${PRIVATE_REGISTRY#*:}" \
    "auth: {htpasswd: {realm: stack, path: $private/htpasswd}}"
  images=$(stored_demo_images)
  for name in registry private-registry; do
    cp -r "$images/." "$dir/$name/data"
    await_part "$name"
  done
}
