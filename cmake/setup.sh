# Sourced by the `run` scripts: moves to the project's root, and defines their set-up steps.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=$(getconf _NPROCESSORS_ONLN)

# need PACKAGE...: on Debian, installs those that are missing. Elsewhere CMake finds or fetches what it can.
need() {
  [[ -r /etc/os-release ]] && grep -qx 'ID=debian' /etc/os-release || return 0
  local package missing=() as_root=()
  for package in g++ cmake ninja-build pkg-config "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# download PACKAGE: puts a Debian package's file in the current folder.
download() {
  apt-get download -qq "$1" 2>/dev/null && return
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  apt-get download -qq "$1"
}

# need_all PACKAGE...: as need, with those of every test and example.
need_all() {
  need git libgtest-dev libgmock-dev libfmt-dev relacy-dev $(cat {tests,examples}/*/packages) "$@"
  cmake/unpack_promtool
  cmake/unpack_postgres
}

# build PRESET [TARGET...]: configures and builds in build/PRESET. Prints only if that fails.
build() {
  local preset=$1 log=build/$1.log
  shift
  mkdir -p build
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  echo "Building $preset" >&2
  { cmake --preset "$preset" && cmake --build "build/$preset" -j "$jobs" --target "${@:-all}"; } >"$log" 2>&1 ||
    { cat "$log" >&2; return 1; }
}
