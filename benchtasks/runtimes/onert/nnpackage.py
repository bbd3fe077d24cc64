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
from benchtasks.runtimes import methods, signature
from benchtasks.runtimes.base import Model, Settings, unused
from benchtasks.runtimes.formats import modelfile, tflite
from benchtasks.runtimes.onert import MANIFEST

_FORMATS = tflite.CIRCLE | tflite.TFLITE
# The custom operators that ONE's loader has kernels for. It crashes on any other.
_CUSTOM_OPERATORS = (
    *("AddV2", "All", "BatchMatMulV2", "BroadcastTo", "Einsum", "Erf", "FusedBatchNormV3"),
    *("MatrixBandPart", "StatelessRandomUniform", "TFLite_Detection_PostProcess"),
)


class _Manifest(Struct, frozen=True, rename="kebab"):
    models: list[str]
    model_types: list[str] = []
    pkg_inputs: list[str] = []


def read(path: str, settings: Settings) -> Model:
    files: dict[str, str] = {}
    if path.startswith(ON_DEVICE):
        entry, contents = posixpath.basename(path), tflite.Contents()
    elif os.path.isdir(path):
        entry, (files, contents) = ".", _package(path)
    else:
        contents = _model_file(path)
        entry = Path(path).stem + contents.suffix  # ONE picks its loader by the name
        files = {entry: path}
    model = Model(
        files=files,
        entry=entry,
        backends=settings.backends or ("cpu",),
        warnings=unused(settings, "ONE", "data", "etrecords"),
        details=contents.signature,
    )
    model = methods.of_first_graph(model, contents.methods, settings, "ONE")
    return signature.settle(model, contents.signature, settings)


def _model_file(path: str) -> tflite.Contents:
    contents = tflite.read(path, _FORMATS)
    if lacking := [name for name in contents.custom_operators if name not in _CUSTOM_OPERATORS]:
        raise tflite.missing_operators(path, lacking, "ONE")
    return contents


def _package(folder: str) -> tuple[dict[str, str], tflite.Contents]:
    manifest = _manifest(folder)
    files = digests.listing(folder)
    read = []
    for index, name in enumerate(manifest.models):
        if (path := files.get(posixpath.normpath(name))) is None:
            raise _broken(folder, f"lists the model {name!r}, which the package doesn't hold")
        kind = [*manifest.model_types[index:], Path(name).suffix[1:]][0]
        # Other kinds are for accelerators' own loaders.
        if {f".{kind}", Path(name).suffix} & set(_FORMATS.values()):
            read.append(contents := _model_file(path))
            if contents.suffix != f".{kind}":
                raise _broken(folder, f"calls {name} {kind!r}, but it is {contents.suffix[1:]}")
    is_simple = len(read) == len(manifest.models) == 1 and not manifest.pkg_inputs
    return files, read[0] if is_simple else tflite.Contents()


def _manifest(folder: str) -> _Manifest:
    if not (path := Path(folder, MANIFEST)).is_file():
        if modelfile.identify(folder):
            raise modelfile.foreign(folder, "an nnpackage")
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
