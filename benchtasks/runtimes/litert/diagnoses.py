"""What LiteRT's messages say about a failure. Both runners print the library's words."""

from benchtasks.runtimes import failures

SYMPTOMS: failures.Symptoms = {
    r"(input \d+ has no fixed shape)": failures.open_shape("The model's {}"),
    r"Select TensorFlow op[^\0]*?\((Flex\w+)\)": (
        "missing-operator",
        "The model uses TensorFlow's own operator {}, which LiteRT lacks.",
        "Convert it with builtin operators alone, without SELECT_TF_OPS.",
    ),
    r"unresolved custom op: (\S+)": (
        "missing-operator",
        "The model uses the custom operator {}, which LiteRT lacks.",
        "Export the model with builtin operators alone.",
    ),
    r"Didn't find op for builtin opcode '(\w+)' version '(\d+)'": (
        "missing-operator",
        "This LiteRT lacks the operator {} in version {}.",
        "Convert the model with a converter that is no newer than the runtime.",
    ),
    r"Failed to (?:initialize|create) (WebGPU|OpenCL|OpenGL|EGL)[^:\n]*: (?:[A-Z_]+: )?(.*)": (
        "missing-backend",
        "LiteRT found no GPU that it can use through {} ({}).",
        "Install the device's GPU driver, or leave gpu out of --backends.",
    ),
    r"Unsupported tensor type: (\d+)": failures.unsupported_type(
        "An input or output has LiteRT's element type {}, which holds no plain numbers."
    ),
    r"size is known only after a run|(?i:custom allocation) (?:is too small|for output)": (
        "dynamic-shape",
        "The size of an output depends on the inputs' values, and LiteRT must know it beforehand.",
        "Export the model with outputs of a fixed size.",
    ),
    r"Could not open '(.*)'": (
        "model-not-found",
        "The device has no {}.",
        "Check the path, or name the host's copy, which is then pushed.",
    ),
    r"ERROR: (.*)\nERROR: Node number \d+ \((\w+)\) failed to prepare": (
        "missing-operator",
        "LiteRT's kernel refused a node ({}), so it can't run this {}.",
        "Check the inputs' shapes, or export the model with other types for that operator.",
    ),
    r"ERROR: (.*)\nERROR: Node number \d+ \((\w+)\) failed to invoke": (
        "execution-failed",
        "LiteRT stopped ({}) in the operator {}.",
        "Check the model's inputs.",
    ),
    r"LiteRtCreateModelFromFile failed|Failed to load model": (
        "model-corrupt",
        "LiteRT can't load the model.",
        "Export it again, with a converter that is no newer than the runtime.",
    ),
}
