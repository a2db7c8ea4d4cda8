# Sourced by ./dev and the setup scripts. Each script is quick when its work is already done.

deps=${KERNWRIGHT_DEPS:-$HOME/.cache/kernwright}

say() { echo "dev: $*" >&2; }

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

not_installed() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
  done
}

# Installs those of the named Debian packages that are missing.
apt_install() {
  local missing
  if ! command -v dpkg-query >/dev/null; then
    say "this system has no apt; make sure that you have the equals of: $*"
    return 0
  fi
  mapfile -t missing < <(not_installed "$@")
  [[ ${#missing[@]} -eq 0 ]] && return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq >&2 &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      -oDPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# mirror_of LABEL DEFAULT is this system's mirror of one of Debian's archives. Labels are known only once apt has
# fetched its lists; until then the last part of the address tells.
mirror_of() {
  {
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1"
    apt-get indextargets --format '$(REPO_URI)' --no-release-info 'Component: main' | grep -i "^http.*/$1/$" || true
    echo "$2"
  } | sed -n 1p
}

# The libraries that the program is built from, by Debian's names. Ubuntu lacks some, or has them too old.
libraries=(llvm-22-dev libclang-22-dev libclang-cpp22-dev libfmt-dev nlohmann-json3-dev rapidjson-dev liblz4-dev
  liblzma-dev libzstd-dev zlib1g-dev libpcre2-dev libprotozero-dev libsqlite3-dev libtomlplusplus-dev libarchive-dev
  libbz2-dev nettle-dev libdtl-dev libmsgpack-cxx-dev libutf8proc-dev robin-map-dev librapidcheck-dev)

is_debian() { grep -qsx ID=debian /etc/os-release; }

debian_architecture() { sed 's/x86_64/amd64/; s/aarch64/arm64/' <<<"$1"; }

# unpack_debian FOLDER PROCESSOR PACKAGE[/SUITE]… unpacks packages of Debian 12, or of the suite that they name.
# It changes nothing in the system, and so serves for another processor and on Ubuntu.
unpack_debian() (
  folder=$1 architecture=$(debian_architecture "$2")
  shift 2
  apt_install debian-archive-keyring
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$folder" "$work"/{lists/partial,cache/archives/partial,parts}
  source="deb [arch=$architecture signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
  {
    echo "$source $(mirror_of Debian http://ftp.debian.org/debian) bookworm main"
    echo "$source $(mirror_of Debian-Security http://security.debian.org/debian-security) bookworm-security main"
    [[ $* != */trixie* ]] || echo "$source $(mirror_of Debian http://ftp.debian.org/debian) trixie main"
  } >"$work/sources.list"
  touch "$work/status"
  apt=(apt-get -qq "-oDir::Etc::SourceList=$work/sources.list" "-oDir::Etc::SourceParts=$work/parts"
    "-oDir::State::Lists=$work/lists" "-oDir::State::Status=$work/status" "-oDir::Cache=$work/cache"
    "-oAPT::Architecture=$architecture" "-oAPT::Architectures=$architecture" -oAcquire::Languages=none
    -oAPT::Sandbox::User=root)
  "${apt[@]}" update
  cd "$work"
  "${apt[@]}" download "$@"
  for package in *.deb; do dpkg -x "$package" "$folder"; done
)

# venv_create FOLDER PACKAGE… makes a virtual environment with these packages of PyPI.
venv_create() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) != "$*" ]] || return 0
  say "installing $*"
  apt_install python3-venv
  python3 -m venv "$folder"
  "$folder/bin/pip" install -q --disable-pip-version-check "$@" >&2
  echo "$*" >"$folder/installed"
}

# conda_create FOLDER ARGUMENT… makes an environment with these packages of conda-forge.
conda_create() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) != "$*" ]] || return 0
  command -v micromamba >/dev/null || { say "this needs micromamba, which apt does not have" && return 2; }
  say "installing $*"
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$folder/installed"
}
