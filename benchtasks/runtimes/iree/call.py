"""A module, checked against the function, driver, inputs and flagfile that were asked for."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE, suggest
from benchtasks.results.model import Notice
from benchtasks.runtimes import methods, signature, sizes
from benchtasks.runtimes.base import Model, Settings, Signature, unused
from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.iree import TARGETS, vmfb
from benchtasks.runtimes.sources import samples

# The drivers that run each target's code, the default first.
_DRIVERS = {
    **dict.fromkeys(("llvm-cpu", "vmvx"), ("local-task", "local-sync")),
    "vulkan-spirv": ("vulkan",),
    "metal-spirv": ("metal",),
    "cuda": ("cuda",),
    "rocm": ("hip", "amdgpu"),
}
_NEW_FLAGS = {
    "entry_function": "function",
    "function_input": "input",
    "function_inputs": "input",
    "module_file": "module",
    "driver": "device",
}


class Call(Struct, frozen=True, kw_only=True):
    """What the command line must add to the model. It is `Model.details`."""

    driver: str | None
    flagfile: str | None  # `device:/path`, or the host's, which is then the last of `Model.data`
    generate: bool  # nothing else gives the inputs, so they are ones or the --input files


def read(path: str, settings: Settings) -> Model:
    on_device, name = path.startswith(ON_DEVICE), posixpath.basename(path)
    module = None if on_device else vmfb.read(path)
    flagfile = settings.extra.get("flagfile") or _scripts_flagfile(path, settings)
    is_pushed = bool(flagfile and not flagfile.startswith(ON_DEVICE))
    flags = _flags(flagfile) if flagfile and is_pushed else {}
    # Only the tool can read a flagfile on the device, which is trusted to give what is missing.
    unread = bool(flagfile) and not is_pushed

    for parameters in settings.data:
        modelfile.require_arrived(parameters, "a file of parameters", "data")

    function = asked = settings.extra.get("function") or settings.method or flags.get("function")
    if module and (function or not unread):
        function = _function(module, function, name)
    declared = module.functions[function] if module and function else Signature()
    has_files = bool(samples(settings)[0].inputs)
    sources = {
        "--input": has_files,
        "--shape": bool(settings.shape) and not has_files,
        "--iree-input": "iree_inputs" in settings.extra,
        "the flagfile": "input" in flags,
    }
    if len(given := [source for source, used in sources.items() if used]) > 1:
        message = f"Both {given[0]} and {given[1]} give the inputs of {name}."
        raise BenchError("bad-input", message, "Keep one of them.")
    generate = has_files or bool(settings.shape) or not (given or unread)
    backends = _backends(module, settings.backends, name)
    driver = settings.extra.get("driver") or flags.get("device")
    model = Model(
        files={} if on_device else {name: path},
        entry=name,
        backends=backends,
        method=function,
        inputs=declared.inputs,
        outputs=declared.outputs,
        data=(*settings.data, flagfile) if flagfile and is_pushed else settings.data,
        warnings=(*_overruled(settings, asked), *unused(settings, "IREE", "etrecords")),
        details=Call(driver=_driver(driver, backends, name), flagfile=flagfile, generate=generate),
    )
    if module and function and not asked:
        model = methods.chosen(model, _public(module), "--function")
    if not generate:  # only the tool knows what closes an open shape
        literals = ", ".join(settings.extra.get("iree_inputs", ()))
        origin = literals or posixpath.basename(flagfile or "")
        model = replace(model, assumed=model.assumed | {"inputs": f"from {origin}"})
        is_open = any(map(sizes.is_open, declared.inputs or ()))
        return replace(model, inputs=None) if is_open else model
    if module and declared.inputs is None and not has_files:
        raise BenchError(
            "unknown-inputs",
            f"{name} doesn't declare the inputs of {function} in a form that can be filled in.",
            "Give each one with --iree-input, such as 1x64xf32=1, or as a .npy with --input.",
        )
    return signature.settle(model, declared, settings)


def renamed(flag: str) -> str:
    """The remedy for a flag that the tool doesn't know."""
    if flag in _NEW_FLAGS:
        return f"IREE now calls it --{_NEW_FLAGS[flag]}; change the flagfile."
    return (
        "A flagfile holds only IREE's own flags, one --name=value a line, and no byte-order mark."
    )


def _scripts_flagfile(path: str, settings: Settings) -> str | None:
    """The flagfile that the script keeps beside its modules, if it applies."""
    beside = posixpath.join(posixpath.dirname(path), "flagfile")
    described = settings.inputs or settings.shape or "iree_inputs" in settings.extra
    if "iree_model" not in settings.extra or described:
        return None
    return beside if path.startswith(ON_DEVICE) or os.path.isfile(beside) else None


def _flags(path: str) -> dict[str, str]:
    """Enough of a flagfile to know what it leaves to us. The tool judges the rest."""
    if not os.path.isfile(path):
        raise BenchError("bad-flagfile", f"The flagfile {path} is not a file.", "Check the path.")
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    flags = dict(re.findall(r'(?m)^[ \t]*--(\w+)="?(.*?)"?[ \t]*$', text))
    for old in flags.keys() & _NEW_FLAGS.keys():
        raise BenchError("bad-flagfile", f"{path} has the old flag --{old}.", renamed(old))
    return {name: value for name, value in flags.items() if value}


def _overruled(settings: Settings, function: str | None) -> tuple[Notice, ...]:
    if settings.method in (None, function):
        return ()
    return (Notice("option-unused", f"--method has no effect: --function chose {function}."),)


def _public(module: vmfb.Module) -> list[str]:
    # Some importers export each function twice.
    names = [each for each in module.functions if not each.endswith("$async")]
    return names or list(module.functions)


def _function(module: vmfb.Module, asked: str | None, name: str) -> str:
    names = _public(module)
    chosen = asked or (names[0] if len(names) == 1 else "main")
    if chosen in module.functions:
        return chosen
    lacks = f"has no function {chosen!r}{suggest(chosen, names) if asked else ''}"
    raise BenchError(
        "unknown-method",
        f"{name} {lacks}; it has {', '.join(names) or 'none'}.",
        "Pass one of those to --function." if names else "Compile it with a public function.",
    )


def _backends(
    module: vmfb.Module | None, asked: tuple[str, ...] | None, name: str
) -> tuple[str, ...]:
    wanted = tuple(TARGETS.get(target, target) for target in asked or ())
    if module is None:
        named = (new for old, new in TARGETS.items() if name.endswith(f"-{old}.vmfb"))
        return wanted or tuple(named)
    if module.targets and not set(wanted) <= set(module.targets):
        raise BenchError(
            "missing-backend",
            f"{name} was compiled for {', '.join(module.targets)}, not for {', '.join(wanted)}.",
            "Leave out --backends: an IREE module's target is fixed when it is compiled.",
        )
    return wanted or module.targets


def _driver(asked: str | None, backends: tuple[str, ...], name: str) -> str | None:
    able = [driver for backend in backends for driver in _DRIVERS.get(backend, ())]
    if asked and able and asked.partition(":")[0] not in able:
        raise BenchError(
            "wrong-driver",
            f"The driver {asked} can't run {name}, which is for {', '.join(backends)}.",
            f"Use --driver {' or '.join(dict.fromkeys(able))}, or leave it out.",
        )
    return asked or next(iter(able), None)
