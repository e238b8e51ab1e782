# shellcheck shell=bash
# What the tests of installing share. Each goes on in mount, network and process namespaces of its own, so
# whatever it installs or starts is gone when it ends.

skip() {
  echo "skipped: $1"
  exit 77
}

need() {
  for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# Starts the calling script again, inside.
enter_sandbox() {
  if [ -z "${scratch:-}" ]; then
    need ip setpriv
    unshare --mount --net --pid --fork true 2>/dev/null || skip "making namespaces needs root"
    scratch=$(mktemp -d)
    trap 'rmdir "$scratch"' EXIT
    scratch=$scratch unshare --mount --net --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
  fi
  mount -t tmpfs -o mode=755 scratch "$scratch"
  for folder in etc usr var home; do
    mkdir -p "$scratch/$folder/upper" "$scratch/$folder/work"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$scratch/$folder/upper,workdir=$scratch/$folder/work" \
      overlay "/$folder" || skip "there is no overlay file system"
  done
  ip link set lo up
  export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
}

as() {
  local home
  home=$(getent passwd "$1" | cut -d: -f6)
  setpriv --reuid "$1" --regid "$(id -g "$1")" --init-groups env HOME="$home" "${@:2}"
}

demo_as_nobody() {
  (cd /usr/share && as nobody tutti demo) | grep 'Start skew over three clusters'
}
