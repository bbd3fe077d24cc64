"""What ONE's messages say about a failure. Both runners print the library's words."""

from benchtasks.runtimes import failures

_ELSEWHERE = (
    "With other kernels, a .tflite file may run: --runtime litert or --runtime openvino. Otherwise"
)

SYMPTOMS: failures.Symptoms = {
    r"(input \d+ has no fixed shape)": failures.open_shape("The model's {}"),
    r"No loaded backends available": (
        "missing-backend",
        "ONE could load none of the backends that were asked for.",
        "End the list with one that every build has, as in --backends acl_cl,cpu.",
    ),
    r"(?i)((?:unsupported|not supported) (?:operation|operator|op\b).*)": (
        "missing-operator",
        "ONE can't run the model: {}.",
        f"{_ELSEWHERE} export the model without it, or use a backend of ONE's that has it.",
    ),
    r"Unsupported tensor type: (STRING|RESOURCE|VARIANT)": failures.unsupported_type(
        "ONE has no tensors of the type {}, which the model uses."
    ),
    r"(?i)(Unsupported tensor type.*|[\w()]+ ?: (?:unsupported|not supported) [\w /]*type)": (
        "unsupported-type",
        "ONE lacks a type that the model uses ({}).",
        f"{_ELSEWHERE} export the model in float32.",
    ),
    r"an output's size is known only after a run": (
        "dynamic-shape",
        "The size of an output depends on the inputs' values, and ONE must know it beforehand.",
        f"{_ELSEWHERE} export the model with outputs of a fixed size.",
    ),
    r"(Input \d+ size does not match.*)": (
        "bad-input",
        "onert_run refused an input: {}.",
        "Give one --input for each input tensor, of its type and size.",
    ),
    r"Cannot find: (.*)": (
        "model-not-found",
        "The device has no {}.",
        "Check the path, or name the host's copy, which is then pushed.",
    ),
    r"(?:Error during model loading|Fail to load model) ?: (.+)": (
        "model-corrupt",
        "ONE can't load the model: {}.",
        "Check that a package's MANIFEST is right, and that ONE is new enough for the model.",
    ),
    r"Error during (?:model |nnfw_session::)(\w+) ?: (.+)": (
        "runner-failed",
        "ONE failed to {} the model: {}.",
        f"{_ELSEWHERE} check the inputs' shapes, or try other --backends.",
    ),
}
