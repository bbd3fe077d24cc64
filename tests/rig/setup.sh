#!/bin/bash
# setup.sh FOLDER: unpack Debian's adbd, toybox and mksh there, and compile the stand-ins.
# The system is not changed.
set -euo pipefail
home=$1 apt=$1/apt out=$1/unpacked
standins=$(dirname "$(readlink -f "$0")")/standins

rm -rf "$apt" "$out"
mkdir -p "$apt"/{lists/partial,cache/archives/partial,debs} "$out/rig"
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
: "${mirror:?apt knows no Debian mirror yet: run apt-get update}"
for suite in bookworm bookworm-backports; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" "$mirror $suite main"
done >"$apt/sources.list"
get() {
  apt-get -qq -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts=- \
    -o Dir::State::lists="$apt/lists" -o Dir::Cache="$apt/cache" "$@"
}
get update
cd "$apt/debs"
get -t bookworm-backports download adbd android-lib{base,boringssl,cutils,log}
get download toybox mksh libprotobuf32 libbrotli1
for deb in *.deb; do dpkg -x "$deb" "$out"; done

cd "$standins"
g++ -std=c++17 -O2 -shared -fPIC adbd_props.cc -o "$out/rig/adbd_props.so" \
  "$out/usr/lib/$(gcc -dumpmachine)/android/libbase.so.0"
gcc -O2 -shared -fPIC stderr2log.c -o "$out/rig/stderr2log.so"
gcc -O2 logcat.c -o "$out/rig/logcat"
install -m755 getprop dumpsys cmd "$out/rig"
rm -rf "$apt"
touch "$home/ready"
