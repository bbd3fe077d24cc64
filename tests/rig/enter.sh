#!/bin/bash
# enter.sh COMMAND [ARG...]: run COMMAND in private namespaces whose only network is loopback.
# Only there does the `rig` fixture start adb. Whatever COMMAND leaves running dies with it.
# Where the rig can't run, COMMAND runs as it is, and the rig's tests skip with the reason.
set -euo pipefail
self=$(readlink -f "$0") here=$(dirname "$self")
PATH=$PATH:/usr/sbin:/sbin

if [ "${1:-}" = --inside ]; then
  shift
  ip link set lo up
  RIG_NAMESPACE=$(readlink /proc/self/ns/net) "$@" # no exec: as pid 1, this shell reaps orphans
  exit
fi
[ $# -gt 0 ] || { sed -n 2,4p "$self"; exit 2; }

without() { export RIG_UNAVAILABLE=$1; shift; exec "$@"; }
grep -qsx VERSION_CODENAME=bookworm /etc/os-release || without "the rig needs Debian 12" "$@"
for tool in g++ ip unshare setpriv flock perl; do
  command -v $tool >/dev/null || without "the rig needs $tool" "$@"
done
isolate=(unshare --user --map-root-user --net --mount --pid --fork --mount-proc --kill-child)
"${isolate[@]}" true 2>/dev/null || without "the rig needs user namespaces" "$@"

version=$(find "$here/setup.sh" "$here/standins" -type f | sort | xargs -d '\n' cat | sha256sum)
export RIG_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/benchtasks-rig/${version:0:12}
mkdir -p "$RIG_HOME"
flock "$RIG_HOME" sh -c '[ -e "$1/ready" ] || "$0" "$1" >&2' "$here/setup.sh" "$RIG_HOME" ||
  without "the rig's packages could not be unpacked" "$@"

exec setpriv --pdeathsig KILL "${isolate[@]}" "$self" --inside "$@"
