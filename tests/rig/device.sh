#!/bin/bash
# device.sh FOLDER NUMBER PORT [android]: pid 1 of one device, in its own mount, PID and UTS
# namespaces. It ends as AOSP's adbd on PORT, with FOLDER/data as /data and FOLDER/sys as /sys.
set -euo pipefail
folder=$1 number=$2 port=$3 android=${4:-}
triplet=$(gcc -dumpmachine) unpacked=$RIG_HOME/unpacked
rig=$folder/data/rig zone=$folder/sys/class/thermal/thermal_zone0 cpus=$folder/sys/devices/system/cpu

mkdir -p "$folder"/{rootfs,data/local/tmp,data/small} "$rig"/{dumpsys,followed} "$zone" "$cpus"
cd /sys/devices/system/cpu
cp --parents --no-preserve=mode possible present online kernel_max cpu[0-9]*/topology/* "$cpus"
echo cpu-0-0 >"$zone/type"
echo 35000 >"$zone/temp"
: >"$rig/log"
echo "executor_runner ExecuTorch" >"$rig/logtags"
printf '%s\n' 'Current Battery Service state:' '  AC powered: false' '  USB powered: true' \
  '  level: 100' '  temperature: 280' >"$rig/dumpsys/battery"
printf '%s\n' 'IsStatusOverride: false' 'Thermal Status: 0' 'HAL Ready: true' \
  'Current temperatures from HAL:' $'\tTemperature{mValue=35.0, mType=0, mName=AP, mStatus=0}' \
  >"$rig/dumpsys/thermalservice"
cp /usr/bin/unshare "$rig"

mount -t tmpfs rootfs "$folder/rootfs"
cd "$folder/rootfs"
mkdir -p system/bin apex data sys proc dev/pts etc "usr/lib/$triplet" old
ln -s system/bin bin
ln -s usr/lib lib
ln -s "usr/lib/$triplet" lib64
[ ! -e /lib/ld-linux-aarch64.so.1 ] || ln -s "$triplet/ld-linux-aarch64.so.1" usr/lib/
cp "$unpacked"/bin/toybox "$unpacked"/rig/{logcat,getprop,dumpsys,cmd} system/bin
cp "$unpacked/bin/mksh" system/bin/sh
[ -z "$android" ] || : >system/bin/linker64
perl -e 'symlink "toybox", "system/bin/$_" for @ARGV' $("$unpacked/bin/toybox")

readonly_bind() { mount --bind "$1" "$2"; mount -o remount,bind,ro "$2"; }
readonly_bind "$unpacked" apex
readonly_bind "/usr/lib/$triplet" "usr/lib/$triplet"
readonly_bind "$folder/sys" sys
mount --bind "$folder/data" data
mount -t tmpfs -o size=1m small data/small
mount -t proc proc proc
for node in null zero urandom tty; do : >dev/$node; mount --bind /dev/$node dev/$node; done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd

echo /apex/rig/stderr2log.so >etc/ld.so.preload
echo "shell:x:2000:2000::/:/bin/sh" >etc/passwd
echo "shell:x:2000:" >etc/group
printf '%s\n' "service.adb.listen_addrs=tcp:$port" ro.product.name=rig \
  "ro.product.model=Rig $number" "ro.product.device=rig$number" "ro.serialno=RIG000$number" \
  "ro.product.cpu.abi=$(uname -m)" ro.build.version.sdk=34 ro.build.version.release=14 \
  >system/build.prop
mount -o remount,bind,ro .
pivot_root . old
cd /
/bin/umount -l /old

# Drop to uid 2000 with no capabilities, as on a production phone. The preload also keeps adbd
# from opening its unauthenticated vsock listener.
libs=/apex/usr/lib/$triplet
exec /bin/env -i PATH=/system/bin TMPDIR=/data/local/tmp ANDROID_DATA=/data \
  /data/rig/unshare -U --map-user=2000 --map-group=2000 /bin/sh -c \
  "LD_LIBRARY_PATH=$libs/android:$libs LD_PRELOAD=/apex/rig/adbd_props.so \
  /apex/usr/lib/android-sdk/platform-tools/adbd; exit"
