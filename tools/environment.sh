# shellcheck shell=bash
# Installs the pinned toolchain and Python packages on first use. Sourced by ./dev.

cache=${TARN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tarn}
toolchain=$cache/toolchain-$(sha256sum <environment.yml | cut -c1-12)
duckdb_headers=$toolchain/include/duckdb-source
venv=$cache/python-$(cat environment.yml requirements.txt | sha256sum | cut -c1-12)
pypaimon=$cache/pypaimon-$(cat environment.yml tests/pypaimon.txt | sha256sum | cut -c1-12)
azurite_release=3.37.0
servers=$cache/servers-$(sha256sum <tests/servers.yml | cut -c1-12)-$azurite_release

micromamba_release=2.9.0-0
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
micromamba_mirror=${TARN_MICROMAMBA_MIRROR:-https://github.com/mamba-org/micromamba-releases/releases/download}

die() {
  echo "dev: $*" >&2
  exit 1
}

fetch_micromamba() {
  local target=$1 url=$micromamba_mirror/$micromamba_release/micromamba-linux-64
  local expected=${TARN_MICROMAMBA_SHA256:-$micromamba_sha256} actual
  echo "Fetching $url" >&2
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --output "$target.part" "$url"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document "$target.part" "$url"
  else
    die "install curl, wget, micromamba, mamba or conda, and try again"
  fi || die "could not fetch $url; install micromamba or set TARN_MICROMAMBA_MIRROR"
  actual=$(sha256sum <"$target.part" | cut -c1-64)
  if [[ $actual != "$expected" ]]; then
    rm -f "$target.part"
    die "the checksum of $url is $actual, not $expected; it was not run"
  fi
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

# Takes a prefix, and the file that lists its packages.
install_packages() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "the toolchain is pinned for Linux on x86-64"
  local prefix=$1 list=$2 manager packages
  if ! manager=$(command -v micromamba || command -v mamba || command -v conda); then
    manager=$cache/micromamba-$micromamba_release
    [[ -x $manager ]] || fetch_micromamba "$manager"
    export MAMBA_ROOT_PREFIX=$cache/mamba
  fi
  # Package names on the command line are the one form that all three managers take.
  mapfile -t packages < <(sed -n 's/^  - \(.*=.*\)$/\1/p' "$list")
  rm -rf "$prefix"
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels \
    --channel conda-forge "${packages[@]}" ||
    die "$manager could not install $list; check that it can reach conda-forge"
}

# conda-forge has DuckDB's library, but not this release's headers. Its makers' source archive does.
install_duckdb_headers() {
  local release folder=$duckdb_headers
  release=$(sed -n 's/^  - libduckdb=//p' environment.yml)
  mkdir -p "$folder"
  "$toolchain/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
    --no-binary duckdb --dest "$folder" "duckdb==$release" ||
    die "pip could not fetch the source archive of DuckDB $release"
  tar -xzf "$folder/duckdb-$release.tar.gz" -C "$folder" --strip-components 5 \
    "duckdb-$release/external/duckdb/src/include"
  rm "$folder/duckdb-$release.tar.gz"
}

install_toolchain() {
  echo "Installing the toolchain (about 2.5 GB) in $toolchain" >&2
  install_packages "$toolchain" environment.yml
}

install_servers() {
  echo "Installing MinIO, SeaweedFS, Azurite, etcd and Helm in $servers" >&2
  install_packages "$servers" tests/servers.yml
  PATH=$servers/bin:$PATH npm install --global --prefix "$servers" --silent --ignore-scripts \
    --no-audit --no-fund --no-update-notifier "azurite@$azurite_release"
}

install_python() {
  echo "Installing Python packages in $venv" >&2
  "$toolchain/bin/python" -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement requirements.txt
}

install_pypaimon() {
  echo "Installing pypaimon in $pypaimon" >&2
  "$toolchain/bin/python" -m venv --clear "$pypaimon"
  "$pypaimon/bin/pip" install --quiet --disable-pip-version-check --requirement tests/pypaimon.txt
}

# Runs an installer unless it has finished before. Concurrent callers wait for each other.
install_once() {
  local folder=$1 installer=$2
  mkdir -p "$cache"
  (
    flock 9
    if [[ ! -f $folder/installed ]]; then
      "$installer"
      touch "$folder/installed"
    fi
  ) 9>"$cache/lock"
}

use_toolchain() {
  install_once "$toolchain" install_toolchain
  export PATH=$toolchain/bin:$PATH CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
}

use_duckdb_headers() {
  install_once "$duckdb_headers" install_duckdb_headers
}

use_python() {
  install_once "$venv" install_python
  export PATH=$venv/bin:$PATH
}

# It stays off the PATH: tests run its Python as a process of its own.
use_pypaimon() {
  install_once "$pypaimon" install_pypaimon
}

use_servers() {
  install_once "$servers" install_servers
  export PATH=$PATH:$servers/bin
}

install_peers() {
  echo "Installing DuckDB in $peers" >&2
  install_packages "$peers" bench/peers.yml
}

use_peers() {
  peers=$cache/peers-$(sha256sum <bench/peers.yml | cut -c1-12)
  install_once "$peers" install_peers
  export PATH=$PATH:$peers/bin
}

# The console is tested in Chromium, which conda-forge does not have. So it comes from the system's
# packages, unless it is on the PATH.
use_browser() {
  command -v chromium >/dev/null && command -v chromedriver >/dev/null && return
  command -v apt-get >/dev/null ||
    die "the console's tests need chromium and chromedriver on the PATH; install them, and try again"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing the system's packages chromium and chromium-driver" >&2
  { "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends chromium chromium-driver; } \
    >/dev/null || die "apt-get could not install chromium and chromium-driver"
}
