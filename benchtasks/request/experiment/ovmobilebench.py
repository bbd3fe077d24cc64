"""What only OVMobileBench's files have: their build, package and device sections, and defaults."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping

from benchtasks import options
from benchtasks.devices import probe
from benchtasks.devices.base import DeviceSpec
from benchtasks.errors import BenchError
from benchtasks.request.base import Values
from benchtasks.request.experiment import devices, settings
from benchtasks.request.experiment.document import Node
from benchtasks.request.experiment.reader import Reader, twice
from benchtasks.request.table import OPTIONS

TOP = ("project", "build", "openvino", "package", "device", "models", "run", "compare", "report")
DEFAULTS: Values = {
    "runtime": ("openvino",),
    "include_symbols": False,
    "repeats": 3,
    "warmup": 0,
    "iterations": 200,
    "api": ("sync",),
    "nireq": (1,),
    "nstreams": ("1",),
    "ov_device": ("CPU",),
    "infer_precision": ("FP16",),
    "threads": (4,),
}

_MARKS = {"device": {"kind", "type", "serials", "host"}, "build": {"openvino_repo", "enabled"}}
_PUSH_DIR = "/data/local/tmp/ovmobilebench"
_SSH = ("host", "username", "port")
_ACCESS = ("key_filename", "password", "push_dir")
_OF_A_BUILD = ("source_dir", "commit", "build_type", "toolchain", "options")
_ANDROID = ("android_ndk", "abi", "api_level")
_DEFINES = {
    "CMAKE_BUILD_TYPE": "RelWithDebInfo",
    "ENABLE_INTEL_GPU": "OFF",
    "ENABLE_ONEDNN_FOR_ARM": "OFF",
    "ENABLE_PYTHON": "OFF",
    "BUILD_SHARED_LIBS": "ON",
}
_BUILD_TYPE = options.choice("Release", "RelWithDebInfo", "Debug", "MinSizeRel")
_ABI = options.choice("arm64-v8a", "armeabi-v7a", "x86_64", "x86", "riscv64")


def recognises(root: Node) -> bool:
    """By keys that mean nothing in our own files, so none of those is ever taken for one."""
    top = root.entries or {}
    marked = (
        keys & (top[name].entries or {}).keys() for name, keys in _MARKS.items() if name in top
    )
    return "devices" not in top and ("openvino" in top or any(marked))


def read(reader: Reader, top: Mapping[str, Node]) -> Values:
    if "build" in top and "openvino" in top:
        raise twice(top["openvino"], top["build"])
    specs = _devices(reader, top.get("device"))
    values = {"devices": specs} | _package(reader, top.get("package"))
    if section := top.get("build") or top.get("openvino"):
        values |= _runner(reader, section, android=not specs[0].name.startswith("ssh://"))
    return values


def _devices(reader: Reader, node: Node | None) -> tuple[DeviceSpec, ...]:
    fields = reader.fields(node, ("kind", "serials", "use_root", *_SSH, *_ACCESS))
    kind = "android"
    if "kind" in fields:
        kind = reader.scalar(fields["kind"], options.choice("android", "linux_ssh"))
    if "use_root" in fields and reader.scalar(fields["use_root"], options.SWITCH):
        reader.unsupported([fields["use_root"]], "nothing is run as root")
    serials = fields["serials"].each() if "serials" in fields else []
    access = [fields.get(key) for key in _ACCESS]
    if node and (kind == "linux_ssh" or ("kind" not in fields and "host" in fields)):
        reader.unsupported([fields["serials"]] if serials else [], "host names an ssh device")
        return (devices.spec(reader, _url(reader, node, fields), *access),)
    reader.unsupported(_among(fields, _SSH), "this is no ssh device")
    names = [devices.name(reader, serial) for serial in serials] or ["adb"]
    push_dir = devices.spec(reader, "adb", *access).push_dir
    # Its default is a place that only a phone has.
    return tuple(
        DeviceSpec(n, push_dir=push_dir or (None if n == "local" else _PUSH_DIR)) for n in names
    )


def _url(reader: Reader, node: Node, fields: Mapping[str, Node]) -> str:
    place = reader.required(node, fields, "host")
    host = reader.scalar(place).strip()
    host = f"[{host}]" if host.count(":") > 1 and "[" not in host and "@" not in host else host
    user = f"{reader.scalar(fields['username'])}@" if "username" in fields else ""
    port = (
        f":{reader.scalar(fields['port'], options.integer(1, 65535))}" if "port" in fields else ""
    )
    return devices.name(reader, Node(place.place, f"ssh://{user}{host}{port}", key=place.key))


def _package(reader: Reader, node: Node | None) -> Values:
    fields = reader.fields(node, ("include_symbols", "extra_files"))
    files: list[str] = []
    for item in fields.pop("extra_files").each() if "extra_files" in fields else ():
        path = reader.scalar(item, options.PATH)
        found = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not found:  # that tool goes on without it
            reader.warn("extra-file-missing", item.place, f"nothing matches {path}")
        files += found
    return settings.read(reader, fields, None) | ({"extra_files": tuple(files)} if files else {})


def _runner(reader: Reader, node: Node, android: bool) -> Values:
    fields = reader.fields(node, ("enabled", "mode", "install_dir", "archive_url", *_OF_A_BUILD))
    enabled, named = fields.pop("enabled", None), fields.pop("mode", None)
    mode = reader.scalar(named, options.choice("build", "install", "link")) if named else "build"
    if enabled and not reader.scalar(enabled, options.SWITCH):
        reader.unsupported(fields.values(), "the build is disabled")
        return {}
    used = {"build": _OF_A_BUILD, "install": ("install_dir",), "link": ("archive_url",)}[mode]
    if used[0] not in fields:
        needed = "openvino_repo" if node.key == "build" and mode == "build" else used[0]
        cause = f"{node.key_place}: {node.key} has no {needed}."
        raise BenchError(
            "config-value", cause, "Add it, or `enabled: false` to use a ready runner."
        )
    reader.unsupported([n for key, n in fields.items() if key not in used], f"the mode is {mode}")
    if mode == "install":
        return {"build_dir": (reader.scalar(fields["install_dir"], options.PATH),)}
    if mode == "link":
        why = "archives aren't fetched, so the runner is the device's or the wheel's"
        reader.unsupported([fields["archive_url"]], f"{why} (to use it, unpack it for install_dir)")
        return {}
    return _build(reader, fields) | _toolchain(reader, fields.get("toolchain"), android)


def _build(reader: Reader, fields: Mapping[str, Node]) -> Values:
    defines = dict(_DEFINES)
    if "build_type" in fields:
        defines["CMAKE_BUILD_TYPE"] = reader.scalar(fields["build_type"], _BUILD_TYPE)
    if "options" in fields:
        defines |= settings.one(reader, "defines", fields["options"])
    values: Values = {
        "source": (reader.scalar(fields["source_dir"], OPTIONS["source"].type),),
        "defines": {name: (value,) for name, value in defines.items()},
    }
    # For HEAD that tool checks nothing out: it builds the files as they are.
    if "commit" in fields and (ref := reader.scalar(fields["commit"])).upper() != "HEAD":
        values["ref"] = (ref,)
    return values


def _toolchain(reader: Reader, node: Node | None, android: bool) -> Values:
    fields = reader.fields(node, (*_ANDROID, "cmake", "ninja"))
    # The bare names are that tool's defaults, which PyPI's programs serve without an install.
    given = {k: n for k, n in fields.items() if k not in _ANDROID and n.text.lower() != k}
    if not android:
        reader.unsupported(_among(fields, _ANDROID), "this is no Android device")
        return settings.read(reader, given, None)
    ours = {"android_ndk": "ndk", "api_level": "android_api"}
    given |= {ours[key]: value for key, value in fields.items() if key in ours}
    values = {"android_api": 24} | settings.read(reader, given, None)
    if "abi" in fields:
        values["target"] = probe.parse_target(f"android-{reader.scalar(fields['abi'], _ABI)}")
    return values


def _among(fields: Mapping[str, Node], keys: tuple[str, ...]) -> list[Node]:
    return [node for key, node in fields.items() if key in keys]
