"""What ONE's messages say about a failure. Both runners print the library's words."""

from benchtasks.runtimes import failures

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
        "Put a backend that has the operator first in --backends, or try --runtime openvino.",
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
        "Check that it is whole, that a package's MANIFEST is right, and that ONE is new enough.",
    ),
    r"Error during (?:model |nnfw_session::)(\w+) ?: (.+)": (
        "runner-failed",
        "ONE failed to {} the model: {}.",
        "Check the inputs' shapes, or try other --backends.",
    ),
}
