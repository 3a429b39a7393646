# Builds in the checkout: into build/, unless configure_sanitized has chosen another directory.

build_dir=$root/build

# Several stacks may start at once.
with_build_lock() { flock --close "$build_dir" "$@"; }

# configure [CMAKE_OPTION...]
configure() {
  local generator=()
  if [[ ! -e $build_dir/CMakeCache.txt ]] && have ninja; then generator=(-G Ninja); fi
  mkdir -p "$build_dir"
  quietly with_build_lock cmake -S "$root" -B "$build_dir" "${generator[@]}" "$@"
}

# configure_sanitized DIRECTORY address|thread
configure_sanitized() {
  build_dir=$root/$1
  configure -DCMAKE_CXX_COMPILER=clang++ -DEDGEJOBS_TESTS=ON "-DEDGEJOBS_SANITIZE=$2"
}

# build TARGET...
build() {
  with_build_lock \
    cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

build_programs() {
  have cmake || die "cmake is missing; scripts/install installs what the build needs"
  [[ -e $build_dir/build.ninja || -e $build_dir/Makefile ]] || configure -DCMAKE_BUILD_TYPE=Release
  build edgejobs-bridge edgejobs-edgecore kubectl-edgejobs
}
