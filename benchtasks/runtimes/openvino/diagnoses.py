"""What OpenVINO's messages say about a failure. Both runners print the library's words."""

from __future__ import annotations

import re
from collections.abc import Iterable

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.runtimes import failures

# Each layer that an exception passes adds such a line, and some add a part of the cause.
_LAYER = r"(?:Exception from|Check '.*' failed at) .*"
_LONGEST_CAUSE = 400

_SYMPTOMS: failures.Symptoms = {
    r"input \d+ has no fixed shape|[Ii]nput \S+ is dynamic": failures.open_shape(
        "The shape of an input is open"
    ),
    r'Device with "(.*?)" name is not registered': (
        "missing-backend",
        "This OpenVINO has no device {}.",
        "Choose another --ov-device, or put that device's plugin beside the runner.",
    ),
    r"Cannot load library .*?(libopenvino\w+_plugin)[^\n]*?: (.*)": (
        "backend-failed",
        "OpenVINO can't load {} on this device: {}.",
        "Install that hardware's driver there, or use --ov-device CPU.",
    ),
    r"(src/plugins/intel_[gn]pu)[^\n]*\n(?!Exception from|Check ')(.+)": (
        "backend-failed",
        "OpenVINO failed in {}: {}.",
        "Check that the device has this hardware and its driver, or use --ov-device CPU.",
    ),
    r"Wrong value (\S+) for property key INFERENCE_PRECISION_HINT\.? ?(.*)": (
        "bad-setting",
        "This device can't be asked for the precision {}. {}.",
        "Leave out --infer-precision: a quantised model runs in INT8 without being asked to.",
    ),
    r"(Wrong value .* for property key .*|Unsupported property .*)": (
        "bad-setting",
        "OpenVINO refused a setting: {}.",
        "Leave it out for this --ov-device.",
    ),
    r"Can ?not open file (.*?) for mapping|Empty weights data in bin file": (
        "missing-data",
        "OpenVINO can't read the model's weights.",
        "Put the .bin file beside the .xml, under the same name.",
    ),
    r"Could not open the file: (.*)|Model file (.*) cannot be opened": (
        "model-not-found",
        "OpenVINO can't open the model on the device.",
        "Check the path, or name the host's copy, which is then pushed.",
    ),
    r"(input \d+ is of the type \w+)": failures.unsupported_type(
        "The model's {}, which benchtasks can't make or read from a file."
    ),
    r"(?m)No (?:conversion rule found for operations?:|translator found for) (.*?)( node\.)?$": (
        "missing-operator",
        "OpenVINO lacks operators that the model uses: {}.",
        "Try a newer --sdk-version, or export the model without them.",
    ),
    r"Cannot create (\w+) layer .* from unsupported opset|Unsupported operation of type: (\w+)": (
        "missing-operator",
        "OpenVINO lacks an operator that the model uses: {}{}.",
        "Try a newer --sdk-version, or export the model without it.",
    ),
    r"Unable to read the model": (
        "model-corrupt",
        "OpenVINO can't read the model: none of this build's front ends takes its format.",
        "Export it again, or convert it to .xml with this version's ovc.",
    ),
}


def explain(lines: Iterable[str], ended: Ended) -> BenchError | None:
    text = "\n".join(lines)
    if known := failures.recognise(_SYMPTOMS, [text], ended):
        return known
    if not (found := re.search(rf"{_LAYER}((?:\n.+)+)", text)):
        return None
    message = found[1].partition("\nTraceback")[0]  # which Python's benchmark_app adds
    parts = [part.strip(" .:") for part in re.sub(_LAYER, "", message).splitlines()]
    cause = ": ".join(filter(None, parts))
    if len(cause) > _LONGEST_CAUSE:  # the end is the most specific
        cause = f"{cause[: _LONGEST_CAUSE // 2]} ... {cause[-_LONGEST_CAUSE // 2 :]}"
    hint = "Check the inputs' shapes against the model, or try another --sdk-version."
    return BenchError("runner-failed", f"OpenVINO failed: {cause}.", hint, ended.tail)
