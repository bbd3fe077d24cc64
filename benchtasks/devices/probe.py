"""What a device is, read from the device itself and never guessed from its transport."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable
from typing import Literal

from benchtasks.cache import folder
from benchtasks.cache.tree import File, Tree
from benchtasks.devices import cpus, identity, shell
from benchtasks.devices.base import Device, Facts, Target
from benchtasks.errors import BenchError

_CPUS = {
    "aarch64": r"aarch64|arm64(?:-v8a)?",
    "x86_64": r"x86[_-]64|amd64",
    "armv7": r"armeabi-v7a|armv[78][al]?|armhf|arm",
    "x86": r"x86|i[3-6]86",
    "riscv64": r"riscv64",
}
_SYSTEMS: dict[Literal["android", "linux", "macos"], str] = {
    "android": r"(?:linux-)?android(?:eabi)?[0-9]*",
    "linux": r"(?:unknown-|pc-)?linux(?:-gnu(?:eabihf)?)?",
    "macos": r"macos|(?:apple-)?darwin",
}
_OWN_SPELLINGS = {f"{system}-{cpu}": Target(system, cpu) for system in _SYSTEMS for cpu in _CPUS}
_NEEDED = (("sha256sum", "shasum"), ("flock", "perl"), ("stat",), ("find",), ("xargs",))
_WANTED = ("bash", "taskset", "logcat", "dumpsys", "getprop")

# "read -t" and "time" count as tools. Busybox's time, and GNU's before 1.8, report four times
# the true peak memory. The backslash gets past the shell's own time. A 64-bit kernel may run a
# 32-bit system: the loaders tell.
_SCRIPT = r"""
exec 2>/dev/null </dev/null
for t in $tools; do command -v $t >/dev/null && echo "@tool $t"; done
read -r -t 1 t; [ $? != 1 ] || echo "@tool read -t"
case $(\time -v true 2>&1) in
*"Max RSS"*) echo "@tool time" ;;
*Maximum*) case $(\time --version 2>&1) in *"GNU Time"*) echo "@tool time" ;; esac ;;
esac
line() { t=; read -r t <"$2"; echo "@$1 $t"; }
uname=$(uname -srm); echo "@uname $uname"
case $uname in Darwin*)
  echo "@tool time"
  echo "@os macOS $(sw_vers -productVersion)"
  echo "@model $(sysctl -n hw.model)"
  echo "@soc $(sysctl -n machdep.cpu.brand_string)"
  echo "@memory $(sysctl -n hw.memsize)" ;;
esac
if [ -e /system/bin/linker64 ] || [ -e /system/bin/linker ]; then
  echo "@android yes"
else
  getconf GNU_LIBC_VERSION || for t in /lib*/libc.so.6 /lib/*/libc.so.6; do "$t" && break; done
  for t in /lib/ld-* /lib64/ld-*; do [ ! -e "$t" ] || echo "@loader ${t##*/}"; done
  grep -h -m 1 -e ^PRETTY_NAME= -e '^model name' /etc/os-release /proc/cpuinfo
  line model /proc/device-tree/model
  line model /sys/class/dmi/id/product_name
fi
getprop
line meminfo /proc/meminfo
[ ! -w /data/local/tmp ] || echo "@store /data/local/tmp/benchtasks"
[ ! -w /home/owner/share/tmp/sdk_tools ] || echo "@store /home/owner/share/tmp/sdk_tools/benchtasks"
[ ! -w "${HOME%/}" ] || echo "@store ${HOME%/}/.cache/benchtasks-store"
echo "@store /tmp/benchtasks"
"""


def probe(
    device: Device, paths: Iterable[str] = (), meanwhile: Callable[[], None] = lambda: None
) -> Facts:
    asked = list(dict.fromkeys(paths))
    tools = " ".join([*(tool for choices in _NEEDED for tool in choices), *_WANTED])
    looks = "".join(f"[ ! -e {shlex.quote(p)} ] || echo @found {i}\n" for i, p in enumerate(asked))
    script = [_SCRIPT, identity.SCRIPT, identity.INSTANCE_SCRIPT, looks, cpus.SCRIPT]
    whole = f"tools='{tools}'{''.join(script)}"
    output = shell.run(device, whole, shell.TIMEOUT_SECONDS, meanwhile).stdout

    def every(key: str) -> list[str]:
        return re.findall(rf"^@{key} (.+)$", output, re.MULTILINE)

    def first(pattern: str) -> str | None:
        match = re.search(pattern, output, re.MULTILINE)
        return match[1].strip() if match else None

    def prop(name: str) -> str | None:
        return first(rf"^\[{re.escape(name)}\]: \[(.+)\]$")

    uname = (first(r"^@uname (.*)") or "").split() or ["an unknown system"]
    libc = first(r"^(?:glibc|GNU C Library .* version) (\d+\.\d+)")
    if android := bool(every("android")):
        target = _target(device, "android", prop("ro.product.cpu.abi") or uname[-1])
    elif uname[0] == "Darwin":
        target = _target(device, "macos", uname[-1])
    elif uname[0] == "Linux" and libc:
        target = _target(device, "linux", _userland(uname[-1], every("loader")))
    elif uname[0] == "Linux":
        musl = any("musl" in loader for loader in every("loader"))
        raise _unsupported(device, "Linux with musl" if musl else "Linux without glibc")
    else:
        raise _unsupported(device, uname[0])

    present = frozenset(every("tool"))
    if missing := [choices[0] for choices in _NEEDED if present.isdisjoint(choices)]:
        raise BenchError(
            "device-tool-missing",
            f"{device.id} has no {' and no '.join(missing)} command.",
            "Install coreutils, findutils and util-linux (or busybox); Android must be 8 or later.",
        )
    release, api = prop("ro.build.version.release"), prop("ro.build.version.sdk") or ""
    system = first(r"^(?:@os |PRETTY_NAME=[\"']?)([^\"'\n]+)")
    kilobytes = first(r"^@meminfo MemTotal: *(\d+)") or 0
    return Facts(
        target=target,
        identity=identity.of(output),
        instance=identity.instance(output),
        model=prop("ro.product.model") or first(r"^@model (.+)"),
        os=f"Android {release}" if android and release else system,
        kernel=" ".join(uname[:2]),
        soc=prop("ro.soc.model")
        or prop("ro.board.platform")
        or first(r"^(?:@soc|model name\s*:) (.+)"),
        fingerprint=prop("ro.build.fingerprint"),
        api_level=int(api) if api.isdecimal() else None,
        libc=libc,
        memory_bytes=int(first(r"^@memory (\d+)") or int(kilobytes) * 1024) or None,
        emulator="1" in (prop("ro.kernel.qemu"), prop("ro.boot.qemu"))
        or prop("ro.hardware") in ("goldfish", "ranchu", "cutf_cvm"),
        push_dir=str(folder.root() / "store") if device.kind == "local" else every("store")[0],
        clusters=cpus.clusters(output),
        tools=present,
        found=frozenset(asked[int(i)] for i in every("found")),
    )


def parse_target(text: str) -> Target:
    """Our own spelling, an Android ABI after `android-`, or a compiler's triple."""
    if text in _OWN_SPELLINGS:  # the usual case, which needs no pattern compiled
        return _OWN_SPELLINGS[text]
    for system, systems in _SYSTEMS.items():
        for cpu, names in _CPUS.items():
            either = f"(?:{systems})-(?:{names})|(?:{names})-(?:{systems})"
            if re.fullmatch(either, text.strip(), re.IGNORECASE):
                return Target(system, cpu)
    raise ValueError(
        f"android, linux (with glibc) or macos, a dash, and one of {', '.join(_CPUS)}, "
        "such as linux-aarch64"
    )


def describe(device: Device, facts: Facts, path: str) -> Tree:
    """Hash a file or a folder that is already on the device."""
    size = f"{shell.stat(facts)} -L {'-f %z' if facts.target.system == 'macos' else '-c %s'}"
    each = (
        f'for f; do s=$({size} "$f") && h=$({shell.sha256(facts)} <"$f") || exit; '
        '[ -x "$f" ]; printf "%s %s %s %s\\0" $? "$s" "${h%% *}" "$f"; done'
    )
    done = shell.run(
        device,
        f"path={shlex.quote(path)} each={shlex.quote(each)}\n"
        '[ -d "$path" ] || exec sh -c "$each" sh "$path"\n'
        'cd "$path" && find -L . -type f -print0 | xargs -0 sh -c "$each" sh',
        timeout=None,
    )
    files = []
    for plain, count, digest, found in re.findall(r"(\d) (\d+) (\w{64}) ([^\0]+)\0", done.stdout):
        name = posixpath.basename(path) if found == path else found.removeprefix("./")
        where = path if found == path else posixpath.join(path, name)
        files.append(File(name, where, int(count), digest, executable=plain == "0"))
    if done.status or not files:
        raise BenchError(
            "not-on-device",
            f"{path} on {device.id} is missing, empty or unreadable.",
            "Check the path, or give a file on this machine, which will be pushed.",
            done.stderr.strip(),
        )
    return Tree(tuple(sorted(files, key=lambda file: file.name)))


def _userland(machine: str, loaders: list[str]) -> str:
    if machine == "aarch64" and loaders and "ld-linux-aarch64.so.1" not in loaders:
        return "armv7" if {"ld-linux-armhf.so.3", "ld-linux.so.3"} & set(loaders) else machine
    if machine == "x86_64" and "ld-linux-x86-64.so.2" not in loaders:
        return "x86" if "ld-linux.so.2" in loaders else machine
    return machine


def _target(device: Device, system: str, machine: str) -> Target:
    try:
        return parse_target(f"{system}-{machine}")
    except ValueError:
        raise _unsupported(device, f"{system} on {machine}") from None


def _unsupported(device: Device, what: str) -> BenchError:
    return BenchError(
        "unsupported-target",
        f"{device.id} runs {what}, for which no runner can be built.",
        f"Use Android, Linux with glibc, or macOS, on one of {', '.join(_CPUS)}.",
    )
