# Holds a device's lease for as long as the host keeps talking. lease.py sets $holder, $patience,
# $look_for and lock(). Between questions it sleeps in `read`, and a heartbeat forks nothing.
#
#   host says   answer
#   (start)     @identity ..., from identity.py; then @held, or @busy NAME and later @free
#   take [NAME] @held; before every @held, @found if the file $look_for exists
#   beat        @alive, or @busy NAME
#   run PID     @run: that process dies with the lease
#   reap        @reap: it is dead

# The lock is on the folder itself. A file could be deleted, and then there would be two holders.
folder=/tmp
[ ! -w /data/local/tmp ] || folder=/data/local/tmp
folder=${BENCHTASKS_LOCK_DIR:-$folder}
[ -d "$folder" ] || mkdir -p "$folder" 2>/dev/null
exec 9<"$folder" || exit
exec 2>/dev/null
# Two lines: the holder's name and its runner. Each user has one, as /tmp is sticky.
user=${KSH_VERSION:+$USER_ID} # mksh knows it without a fork
note=$folder/benchtasks-lease.${user:-$(id -u)}
mine= pid= was= boot=
read -r boot </proc/sys/kernel/random/boot_id
umask 022
set -C

# Sets $is to a live process's group and birth, which tell it from a later one with its pid.
identify() {
  is=
  if [ ! -d /proc/self ]; then
    set -- $(ps -o pgid=,lstart= -p "$1")
    is=$*
  elif read -r stat <"/proc/$1/stat"; then
    set -- ${stat##*") "}
    [ "$1" = Z ] || is="$3 ${20} $boot"
  fi
}

reap() {
  tries=100
  while [ -n "$was" ] && [ $((tries -= 1)) -gt 0 ]; do
    identify "$pid"
    [ "$is" = "$was" ] || break
    kill -9 "-${was%% *}" "$pid"
    sleep 0.05
  done
  pid= was=
}

ours() { [ -O "$note" ] && [ ! -h "$note" ]; }

# This may fail: a full disk must not keep out the run that would clean it.
write_note() {
  text="$holder
$pid $was"
  if ours; then echo "$text" >|"$note"; else echo "$text" >"$note"; fi
}

take() {
  mine=yes
  ours && { read -r _ && read -r pid was; } <"$note"
  write_note
  reap
  [ ! -e "$look_for" ] || echo @found
  echo @held
}

busy() {
  newest= name=
  for file in "$folder"/benchtasks-lease.*; do
    [ -f "$file" ] || continue
    [ -n "$newest" ] && [ "$newest" -nt "$file" ] || newest=$file
  done
  read -r name <"$newest"
  echo "@busy $name"
}

leave() {
  [ -n "$mine" ] || kill -9 0
  reap
  rm -f "$note"
}

trap exit HUP INT PIPE TERM
if lock -n; then
  take
else
  busy
  # Not as our child: its exit would make mksh's read fail.
  ({ lock && echo @free || echo @broken; } &)
fi
trap leave EXIT

while read -r $patience word argument; do
  case $word in
  take) holder=${argument:-$holder}; take ;;
  beat) if [ -z "$mine" ]; then busy; else [ -e "$note" ] || write_note; echo @alive; fi ;;
  run) identify "$argument"; pid=$argument was=$is; write_note; echo @run ;;
  reap) reap; echo @reap ;;
  *) break ;;
  esac
done
