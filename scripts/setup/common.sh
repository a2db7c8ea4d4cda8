# Sourced by ./dev and the setup scripts. Each script is quick when its work is already done.

deps=${KERNWRIGHT_DEPS:-$HOME/.cache/kernwright}

say() { echo "dev: $*" >&2; }

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
apt_install() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian; make sure that you have the equals of: $*"
    return 0
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  [[ ${#missing[@]} -eq 0 ]] && return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq >&2 &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      -oDPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

known_mirror() { apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p; }

# The mirror that this system uses, or nothing. A fresh system knows none until its lists are fetched.
debian_mirror() {
  [[ -n $(known_mirror) ]] || as_root apt-get update -qq >&2 || return
  known_mirror
}
