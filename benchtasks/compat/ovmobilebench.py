"""Converts OVMobileBench's experiment files into ours.

A converted value keeps its place and the key that the user wrote, so errors still point at it.
"""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice
from benchtasks.yamlfiles.document import Node
from benchtasks.yamlfiles.reader import Reader, twice, unknown, wrong

_TOP = ("project", "build", "openvino", "package", "device", "models", "run", "compare", "report")
_MARKS = {"device": {"kind", "type", "serials", "host"}, "build": {"openvino_repo", "enabled"}}
# Its names for our keys, and its older names for its own.
_RENAMED = {
    "niter": "iterations",
    "device": "ov_device",
    "cooldown_sec": "cooldown",
    "timeout_sec": "timeout",
    "openvino_repo": "source_dir",
    "openvino_commit": "commit",
    "type": "kind",
    "user": "username",
    "key_path": "key_filename",
}
_DEFAULTS = {
    "runtime": "openvino",
    "repeats": "3",
    "warmup": "0",
    "iterations": "200",
    "api": "sync",
    "nireq": "1",
    "nstreams": "1",
    "ov_device": "CPU",
    "infer_precision": "FP16",
    "threads": "4",
}
_DEFINES = {
    "CMAKE_BUILD_TYPE": "RelWithDebInfo",
    "ENABLE_INTEL_GPU": "OFF",
    "ENABLE_ONEDNN_FOR_ARM": "OFF",
    "ENABLE_PYTHON": "OFF",
    "BUILD_SHARED_LIBS": "ON",
}
_WARMUP = "10"  # the iterations of its warm-up run
_PUSH_DIR = "/data/local/tmp/ovmobilebench"
_SSH = ("host", "username", "port")
_ACCESS = {"key_filename": "key_file", "password": "password", "push_dir": "push_dir"}
_OF_A_BUILD = ("source_dir", "commit", "build_type", "toolchain", "options")
_ANDROID = {"android_ndk": "ndk", "abi": "target", "api_level": "android_api"}
_BUILD_TYPE = options.choice("Release", "RelWithDebInfo", "Debug", "MinSizeRel")
_ABI = options.choice("arm64-v8a", "armeabi-v7a", "x86_64", "x86", "riscv64")


def recognises(root: Node) -> bool:
    """Whether it is such a file, by keys that mean nothing in ours."""
    top = root.entries or {}
    marked = (
        keys & (top[name].entries or {}).keys() for name, keys in _MARKS.items() if name in top
    )
    return "devices" not in top and ("openvino" in top or any(marked))


def renamed(known: Collection[str]) -> dict[str, str]:
    """Its other names for any of these keys."""
    return {old: new for old, new in _RENAMED.items() if new in known and old not in known}


def scanned_names(paths: Sequence[str], taken: Iterable[str | None]) -> dict[str, str]:
    """Its rows' names for the models that a scan found: their stems, where those differ."""
    stems = {path: Path(path).stem for path in paths}
    counts = Counter([*stems.values(), *taken])
    return {path: stem for path, stem in stems.items() if counts[stem] == 1}


def convert(
    root: Node, reader: Reader, keys: Mapping[str, Collection[str]], scan: bool
) -> tuple[Node, Node]:
    """Two documents of ours: its defaults, runner and devices, then the rest to lay over them.

    `keys` are those that our files take, by the key they stand under. `reader` gets the warnings.
    Without `scan`, the folders of models aren't looked at.
    """
    top = _fields(reader, root, _TOP)
    if "build" in top and "openvino" in top:
        raise twice(top["openvino"], top["build"])
    devices = _devices(reader, top.pop("device", None))
    build = {"include_symbols": "no"} | _package(reader, top.pop("package", None))
    if section := top.pop("build", None) or top.pop("openvino", None):
        android = not devices[0]["name"].text.lower().startswith("ssh://")
        build |= _runner(reader, section, android)
    rest = {key: _ours(reader, key, node, keys) for key, node in top.items()}
    if "models" in rest:
        rest["models"] = _scannable(reader, rest["models"], scan)
    return _node({"devices": devices, "build": build, "run": _DEFAULTS}, root), _node(rest, root)


def _node(value: Any, at: Node) -> Node:
    """A node from texts, lists, mappings and other nodes. What is new takes the place of `at`."""
    blank = Node(at.place, key=at.key, key_place=at.key_place)
    if isinstance(value, dict):
        return replace(blank, entries={k: _node(v, at) for k, v in value.items() if v is not None})
    if isinstance(value, list):
        return replace(blank, items=[_node(item, at) for item in value])
    return value if isinstance(value, Node) else replace(blank, text=value)


def _fields(
    reader: Reader, node: Node | None, known: Collection[str], nulls: bool = False
) -> dict[str, Node]:
    """A mapping's entries by our names. As in that tool, a key that is like none is passed over."""
    others, found = renamed(known), dict[str, Node]()
    for key, value in reader.entries(node).items():
        name = others.get(key, key)
        if node and name not in known:
            advice = reader.advise(key, [*known, *others])
            refusal = unknown(value, node, known, advice)
            if advice:
                raise refusal
            reader.notices.append(Notice("unsupported-key", f"{refusal.message[:-1]}; ignored."))
        elif nulls or not value.is_null:
            earlier = found.setdefault(name, value)
            if (earlier.text.lower(), earlier.items) != (value.text.lower(), value.items):
                raise twice(value, earlier)
    return found


def _ours(reader: Reader, key: str, node: Node, keys: Mapping[str, Collection[str]]) -> Node:
    """What stands under a key that both formats have, with our names and meanings throughout."""
    if node.items is not None:
        return replace(node, items=[_ours(reader, key, item, keys) for item in node.each()])
    if key == "warmup" and node.text.strip().lower() in ("true", "on", "yes", "1"):
        return replace(node, text=_WARMUP)
    if node.entries is None or key not in keys:
        return node
    known = keys[key]
    if key == "models":
        known = (*known, "precision") if node.entries.keys() & {"path", "name"} else keys["scan"]
    fields = _fields(reader, node, known, nulls=key == "exclude")
    if key == "exclude" and len(fields) < len(node.entries):  # passing over one widens the rule
        raise wrong(node, "a list of mappings from a case's settings to their values")
    for name in ("tags", "defines"):
        if name in fields and key != "matrix":
            fields[name] = _node(_texts(reader, fields[name]), fields[name])
    if precision := fields.pop("precision", None):  # describes the file, and sets nothing
        tag = {"precision": reader.scalar(precision).upper()}
        fields["tags"] = _node(reader.entries(fields.get("tags")) | tag, precision)
    return _node({name: _ours(reader, name, one, keys) for name, one in fields.items()}, node)


def _texts(reader: Reader, node: Node | None) -> dict[str, Node]:
    """A mapping's scalars. In that tool's files, tags may hold anything."""
    entries = reader.entries(node)
    reader.unsupported(
        [n for n in entries.values() if not n.is_scalar], "only text can be recorded"
    )
    return {name: one for name, one in entries.items() if one.is_scalar}


def _scannable(reader: Reader, models: Node, scan: bool) -> Node:
    """The models, less the folders and extensions that that tool goes on without."""
    fields = dict(models.entries or {})
    if "directories" not in fields:
        return models
    if node := fields.get("extensions"):
        names = [name for item in node.each() for name in reader.scalar(item, options.NAMES)]
        if (kept := [name for name in names if name.lstrip("*.") != "bin"]) != names:
            reader.warn(
                "unsupported-key", node.place, "a .bin holds an .xml's weights; it is no model"
            )
            fields["extensions"] = _node(kept, node)
    present = []
    for item in fields["directories"].each() if scan else ():
        if os.path.isdir(folder := reader.scalar(item, options.PATH)):
            present.append(item)
        else:
            reader.warn("model-folder-missing", item.place, f"there is no folder {folder}")
    return _node(fields | {"directories": _node(present, fields["directories"])}, models)


def _devices(reader: Reader, node: Node | None) -> list[dict[str, Any]]:
    fields = _fields(reader, node, ("kind", "serials", "use_root", *_SSH, *_ACCESS))
    kind = "linux_ssh" if "host" in fields else "android"
    if "kind" in fields:
        kind = reader.scalar(fields["kind"], options.choice("android", "linux_ssh"))
    if "use_root" in fields and reader.scalar(fields["use_root"], options.SWITCH):
        reader.unsupported([fields["use_root"]], "nothing is run as root")
    serials = fields["serials"].each() if "serials" in fields else []
    if node and kind == "linux_ssh":
        reader.unsupported([fields["serials"]] if serials else [], "host names an ssh device")
        access = {ours: fields.get(key) for key, ours in _ACCESS.items()}
        return [{"name": _url(reader, node, fields), **access}]
    reader.unsupported(_among(fields, (*_SSH, "key_filename", "password")), "this is no ssh device")
    devices = []
    for serial in serials or [Node("", "adb")]:
        is_phone = reader.scalar(serial).strip().lower() != "local"
        default = _PUSH_DIR if is_phone else None
        devices.append({"name": serial, "push_dir": fields.get("push_dir", default)})
    return devices


def _url(reader: Reader, node: Node, fields: Mapping[str, Node]) -> Node:
    given = reader.required(node, fields, "host")
    host = reader.scalar(given).strip()
    if host.count(":") > 1 and "[" not in host and "@" not in host:
        host = f"[{host}]"
    if "port" in fields:
        host += f":{reader.scalar(fields['port'], options.integer(1, 65535))}"
    user = f"{reader.scalar(fields['username'])}@" if "username" in fields else ""
    return _node(f"ssh://{user}{host}", given)


def _package(reader: Reader, node: Node | None) -> dict[str, Any]:
    fields = _fields(reader, node, ("include_symbols", "extra_files"))
    files: list[str] = []
    for item in fields["extra_files"].each() if "extra_files" in fields else ():
        path = reader.scalar(item, options.PATH)
        found = [path] if os.path.exists(path) else sorted(glob.glob(path))
        if not found:  # that tool goes on without it
            reader.warn("extra-file-missing", item.place, f"nothing matches {path}")
        files += found
    return {**fields, "extra_files": files or None}


def _runner(reader: Reader, node: Node, android: bool) -> dict[str, Any]:
    fields = _fields(reader, node, ("enabled", "mode", "install_dir", "archive_url", *_OF_A_BUILD))
    enabled, named = fields.pop("enabled", None), fields.pop("mode", None)
    mode = reader.scalar(named, options.choice("build", "install", "link")) if named else "build"
    if enabled and not reader.scalar(enabled, options.SWITCH):
        reader.unsupported(fields.values(), "the build is disabled")
        return {}
    used = {"build": _OF_A_BUILD, "install": ("install_dir",), "link": ("archive_url",)}[mode]
    if used[0] not in fields:
        needed = "openvino_repo" if node.key == "build" and mode == "build" else used[0]
        cause = f"{node.key_place}: {node.key} has no {needed}."
        hint = "Add it, or `enabled: false` to use a ready runner."
        raise BenchError("config-value", cause, hint)
    reader.unsupported([n for key, n in fields.items() if key not in used], f"the mode is {mode}")
    if mode == "install":
        return {"build_dir": fields["install_dir"]}
    if mode == "link":
        why = "archives aren't fetched, so the runner is the device's or the wheel's"
        reader.unsupported([fields["archive_url"]], f"{why} (to use it, unpack it for install_dir)")
        return {}
    defines = dict(_DEFINES)
    if "build_type" in fields:
        defines["CMAKE_BUILD_TYPE"] = reader.scalar(fields["build_type"], _BUILD_TYPE)
    build = {
        "source": fields["source_dir"],
        "defines": defines | _texts(reader, fields.get("options")),
    }
    # For HEAD that tool checks nothing out: it builds the files as they are.
    if "commit" in fields and reader.scalar(fields["commit"]).upper() != "HEAD":
        build["ref"] = fields["commit"]
    return build | _toolchain(reader, fields.get("toolchain"), android)


def _toolchain(reader: Reader, node: Node | None, android: bool) -> dict[str, Any]:
    fields = _fields(reader, node, (*_ANDROID, "cmake", "ninja"))
    # The bare names are that tool's defaults, which PyPI's programs serve without an install.
    programs = {k: n for k, n in fields.items() if k not in _ANDROID and n.text.lower() != k}
    if not android:
        reader.unsupported(_among(fields, _ANDROID), "this is no Android device")
        return programs
    if abi := fields.get("abi"):
        fields["abi"] = _node(f"android-{reader.scalar(abi, _ABI)}", abi)
    given = {ours: fields[key] for key, ours in _ANDROID.items() if key in fields}
    return {"android_api": "24", **given, **programs}


def _among(fields: Mapping[str, Node], keys: Collection[str]) -> list[Node]:
    return [node for key, node in fields.items() if key in keys]
