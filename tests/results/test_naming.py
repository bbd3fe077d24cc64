"""What tells two cases apart, and what doesn't."""

from benchtasks.results import matching, naming
from benchtasks.results.model import FileInfo
from tests.results.examples import case


def fed(path, content):
    file = FileInfo(name="in.bin", sha256=content * 64, bytes=4, path=path)
    return case(files={"inputs": [file]}, id=path)


def test_inputs_of_one_name_are_told_apart_by_their_folders():
    cases = [fed("/data/day/in.bin", "a"), fed("/data/night/in.bin", "b")]
    assert naming.labels(cases) == ["net.pte · inputs=day/in.bin", "net.pte · inputs=night/in.bin"]


def test_a_new_address_of_the_same_device_is_no_difference():
    cable, wifi = case(device="R58M"), case(device="10.0.0.2:5555")
    cable.device.identity = wifi.device.identity = "R58M"
    assert matching.differences(cable, wifi) == []
    wifi.device.identity = "another"
    assert "device: R58M -> 10.0.0.2:5555" in matching.differences(cable, wifi)


def test_methods_are_named_rather_than_the_backends_that_come_with_them():
    cases = [case(params={"method": "decode"}, backends=[]), case(params={"method": "encode"})]
    assert naming.labels(cases) == ["net.pte · method=decode", "net.pte · method=encode"]
