"""What ONNX Runtime's messages say about a failure. Both runners print the library's words."""

from benchtasks.runtimes import failures

_NEWER = "Give --sdk-version a newer release, or export the model for an older one."

SYMPTOMS: failures.Symptoms = {
    r"(input \d+ has no fixed shape)": failures.open_shape("The model's {}"),
    r"can't open the library: (.*)": (
        "incompatible-library",
        "The device can't load ONNX Runtime's library: {}.",
        "Use an older --sdk-version or a newer system, or put it beside your --runner.",
    ),
    r"can't drive release (\S+)": (
        "unknown-sdk-version",
        "Our runner can't drive ONNX Runtime {}.",
        "Give --sdk-version 1.13 or later, or leave it out.",
    ),
    r"Could not find an implementation for (\w+)\((\d+)\)": (
        "missing-operator",
        "ONNX Runtime has no kernel for the operator {} of opset {} with the model's types.",
        "Export the model in float32, or with another opset.",
    ),
    r"Fatal error: ([\w.:]+)\(-?\d+\) is not a registered function/op": (
        "missing-operator",
        "The model uses the operator {}, which ONNX Runtime lacks.",
        "Export the model with ONNX's standard operators alone.",
    ),
    r"No Op registered for (\w+) with domain_version of (\d+)": (
        "missing-operator",
        "The model uses the operator {}, which opset {} doesn't have.",
        "Export the model with ONNX's standard operators alone, or with a later opset.",
    ),
    r"(Unsupported model IR version: \d+|Opset \d+ is under development)": (
        "model-too-new",
        "The model is newer than this ONNX Runtime ({}).",
        _NEWER,
    ),
    r"Unsupported tensor type: (.+)": failures.unsupported_type(
        "An input or output has a type that benchtasks can't handle ({})."
    ),
    r"(Got invalid dimensions for input: \S+|Invalid rank for input: \S+)": (
        "bad-input",
        "ONNX Runtime refused an input: {}.",
        "Give each --input in the model's order and in a shape that it takes.",
    ),
    r"Non-zero status code returned while running (\w+) node\..*?Status Message: ([^\n\x1b]*)": (
        "execution-failed",
        "ONNX Runtime stopped in the operator {}: {}.",
        "Check the model's inputs.",
    ),
    r"Load model (.*) failed. File doesn't exist": (
        "model-not-found",
        "The device has no {}.",
        "Check the path, or name the host's copy, which is then pushed.",
    ),
    r"Load model from .*? failed:(.+)": (
        "model-corrupt",
        "ONNX Runtime can't load the model: {}.",
        "Check it with onnx.checker, and export it again.",
    ),
}
