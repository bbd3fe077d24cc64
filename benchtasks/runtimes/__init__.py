"""The runtimes. A new one is a subclass of `Runtime` and one entry here."""

from benchtasks.runtimes.base import Runtime
from benchtasks.runtimes.executorch import ExecuTorch
from benchtasks.runtimes.iree import Iree
from benchtasks.runtimes.litert import LiteRt
from benchtasks.runtimes.llamacpp import LlamaCpp
from benchtasks.runtimes.onert import One
from benchtasks.runtimes.onnxruntime import OnnxRuntime
from benchtasks.runtimes.openvino import OpenVino

# Where several can load a kind of model, the first is the default.
RUNTIMES: dict[str, Runtime] = {
    runtime.NAME: runtime
    for runtime in (ExecuTorch(), Iree(), One(), OpenVino(), LiteRt(), OnnxRuntime(), LlamaCpp())
}
