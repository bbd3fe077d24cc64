"""An nnpackage folder, or a lone Circle or TensorFlow Lite file."""

from __future__ import annotations

import json
import os
import posixpath
from pathlib import Path

import msgspec
from msgspec import Struct

from benchtasks.cache import digests
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.runtimes import signature
from benchtasks.runtimes.base import Model, Settings, Signature, unused
from benchtasks.runtimes.formats import modelfile, tflite
from benchtasks.runtimes.onert import MANIFEST

_FORMATS = tflite.CIRCLE | tflite.TFLITE


class _Manifest(Struct, frozen=True, rename="kebab"):
    models: list[str]
    model_types: list[str] = []
    pkg_inputs: list[str] = []


def read(path: str, settings: Settings) -> Model:
    files: dict[str, str] = {}
    if path.startswith(ON_DEVICE):
        entry, declared = posixpath.basename(path), Signature()
    elif os.path.isdir(path):
        entry, (files, declared) = ".", _package(path)
    else:
        suffix, declared = tflite.read(path, _FORMATS)
        entry = Path(path).stem + suffix  # ONE picks its loader by the name
        files = {entry: path}
    model = Model(
        files=files,
        entry=entry,
        backends=settings.backends or ("cpu",),
        inputs=declared.inputs,
        outputs=declared.outputs,
        warnings=unused(settings, "ONE", "method", "data"),
        details=declared,
    )
    return signature.settle(model, settings.inputs)


def _package(folder: str) -> tuple[dict[str, str], Signature]:
    manifest = _manifest(folder)
    files = digests.listing(folder)
    signatures = []
    for index, name in enumerate(manifest.models):
        if (path := files.get(posixpath.normpath(name))) is None:
            raise _broken(folder, f"lists the model {name!r}, which the package doesn't hold")
        kind = [*manifest.model_types[index:], Path(name).suffix[1:]][0]
        # Other kinds are for accelerators' own loaders.
        if {f".{kind}", Path(name).suffix} & set(_FORMATS.values()):
            suffix, declared = tflite.read(path, _FORMATS)
            if suffix != f".{kind}":
                raise _broken(folder, f"calls {name} {kind!r}, but it is {suffix[1:]}")
            signatures.append(declared)
    is_simple = len(signatures) == len(manifest.models) == 1 and not manifest.pkg_inputs
    return files, signatures[0] if is_simple else Signature()


def _manifest(folder: str) -> _Manifest:
    if not (path := Path(folder, MANIFEST)).is_file():
        raise modelfile.refusal(
            folder,
            "foreign",
            f"is a folder without {MANIFEST}, so it is no nnpackage",
            "Name the package's top folder, or the model files that are in this one.",
        )
    try:
        manifest = msgspec.convert(json.loads(path.read_text(encoding="utf-8-sig")), _Manifest)
    except (ValueError, RecursionError) as error:
        raise _broken(folder, f"is not the JSON that ONE reads ({error})") from error
    if not manifest.models:
        raise _broken(folder, "lists no models")
    return manifest


def _broken(folder: str, cause: str) -> BenchError:
    return BenchError(
        "bad-manifest",
        f"{folder}/{MANIFEST} {cause}.",
        'Mend it, or make the package again; it needs "models" and "model-types" lists.',
    )
