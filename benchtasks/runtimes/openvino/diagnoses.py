"""What OpenVINO's messages say about a failure. Both runners print the library's words."""

from benchtasks.runtimes import failures

SYMPTOMS: failures.Symptoms = {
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
        "Leave out infer_precision: a quantised model runs in INT8 without being asked to.",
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
    r"No conversion rule found for operations?: (.*)": (
        "missing-operator",
        "OpenVINO lacks operators that the model uses: {}.",
        "Try a newer --sdk-version, or export the model without them.",
    ),
    r"Unable to read the model": (
        "model-corrupt",
        "OpenVINO can't read the model: it is damaged, or this build lacks its format's front end.",
        "Export it again, or convert it to .xml with ovc.",
    ),
    # Each layer that an exception passes adds a line of its own above the cause.
    r"(?:(?:Exception from|Check '.*' failed at) .*\n)+(.+)": (
        "runner-failed",
        "OpenVINO failed: {}.",
        "Its last output says more.",
    ),
}
