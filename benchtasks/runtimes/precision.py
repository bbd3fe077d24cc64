"""The option that sets what a runtime computes in, for those that have a choice."""

from benchtasks import options
from benchtasks.options import Option

# Each precision as users write it, and as a result has it.
NAMES = {"FP32": "f32", "FP16": "f16", "BF16": "bf16", "INT8": "i8"}
_TYPE = options.choice(*NAMES, aliases={its: ours for ours, its in NAMES.items()})
OPTION = Option("infer_precision", ("--infer-precision",), _TYPE, "NAME",
                "FP32, FP16 or BF16 (default: the device's choice)", "axis")  # fmt: skip
