"""The replaced scripts' parameters, as results know them. This imports nothing of ours."""

from __future__ import annotations

import os
from typing import Any

# OVMobileBench's matrix columns, and the parameters that fill them.
MATRIX_COLUMNS = {
    "niter": "iterations",
    "api": "api",
    "nireq": "nireq",
    "nstreams": "nstreams",
    "device": "ov_device",
    "infer_precision": "infer_precision",
    "threads": "threads",
}
# Those of its parameters that a dashboard's name for a case spells out, in this order.
IN_SERIES_NAMES = ("ov_device", "api", "nireq", "nstreams", "infer_precision")
# The precision that a runner computed in: as it was asked for, and among the effective settings.
PRECISION = "infer_precision"
# These label a Mako log, and change nothing that is measured.
MAKO_LABELS = ("git_hash", "benchmark_key")


def holds_flags(name: str, params: dict[str, Any]) -> bool:
    """Whether a case's data file is IREE's flagfile, which is recorded among its weights."""
    return name == os.path.basename(str(params.get("flagfile") or "flagfile"))
