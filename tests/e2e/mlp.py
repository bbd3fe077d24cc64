"""The models and wheels that the tests of IREE, ONE and OpenVINO share."""

from pathlib import Path

import numpy as np

from benchtasks.build import toolchain
from benchtasks.build.wheels import Wheel
from benchtasks.progress import SILENT

DATA = Path(__file__).parents[1] / "data"
STANDINS = DATA.parent / "standins"
MLP = DATA / "mlp"
EXPECT = ("--expect", MLP / "expected_for_ones.json")
LOCAL = ("--device", "local")


def sdk(name, version):
    return Wheel(name, version, toolchain.host()).fetch(SILENT)


def saved(folder, **arrays):
    """The path of each array's .npy file."""
    for name, array in arrays.items():
        np.save(folder / name, array)
    return [folder / f"{name}.npy" for name in arrays]


def scale_options(folder):
    """Three rows for the models in tests/data/dynamic, and what they must give."""
    rows = np.arange(12, dtype="float32").reshape(3, 4)
    z, a, y = saved(folder, z=rows, a=rows + 100, y=rows * [1, 2, 3, 4] - (rows + 100))
    return "--input", z, "--input", a, "--expect", y


def codes(ran):
    return [case["error"] and case["error"]["code"] for case in ran.cases]


def warned(case, code):
    return " ".join(each["message"] for each in case["warnings"] if each["code"] == code)
