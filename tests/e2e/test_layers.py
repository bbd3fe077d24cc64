"""--etrecord, as a user gives it."""

import pytest

from tests.e2e.command import MODELS
from tests.runtimes.etrecords import DUMPS, renamed, write

LOCAL = ("--device", "local")
ENCODER = MODELS / "encoder.pte"
FLOAT, INT8 = (("--etrecord", MODELS / f"{name}.etrecord") for name in ("encoder", "encoder_int8"))


def names(case):
    return {module["name"] for module in case["profile"]["modules"]}


@pytest.mark.parametrize("device", ["local", "adb"])
def test_a_record_gives_time_by_module_and_line(bench, request, device):
    serial = request.getfixturevalue("rig")().serials[0] if device == "adb" else device
    ran = bench(ENCODER, "--device", serial, *FLOAT).ok()
    assert {"", "embedding", "layers.0.attention.query", "layers.1.mlp.2"} <= names(ran.case)
    assert any("self.norm(" in line["code"] for line in ran.case["profile"]["lines"])
    assert "(in no module)" in ran.output
    assert '"module":"layers.1.norm"' in (ran.folder / ran.case["profile"]["trace"]).read_text()


def test_compared_models_each_take_their_own_record(bench):
    models = (ENCODER, MODELS / "encoder_int8.pte")
    ran = bench(*models, *LOCAL, *INT8, *FLOAT, "--repeats", "5", session="compare").ok()
    assert [case["profile"]["processes"] for case in ran.cases] == [5, 5]
    assert all("layers.1.attention.value" in names(case) for case in ran.cases)


def test_a_dump_takes_a_record_too(bench):
    dump = DUMPS / "encoder_3.etdump"
    ran = bench(dump, *INT8, *FLOAT, session="etdump-inspect").ok()
    assert "layers.0.attention" in names(ran.case)
    assert not ran.warnings
    bench(dump, *INT8, session="etdump-inspect").refused("etrecord-mismatch")


def test_a_wrong_record_is_refused_before_anything_is_built(bench, tmp_path):
    record = write(tmp_path / "r", renamed("aten.embedding", "aten.\x1b[2J"))
    ran = bench(ENCODER, *LOCAL, "--etrecord", record).refused("etrecord-mismatch")
    assert "\x1b" not in ran.output
    assert not ran.tasks("build-runner")
    bench(ENCODER, *LOCAL, "--etrecord", "none").refused("etrecord-not-found")


def test_a_profile_without_a_record_imports_nothing_for_one(bench):
    ran = bench(ENCODER, *LOCAL, "--etdump", env={"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    assert " benchtasks.runtimes.executorch.etdump" in ran.output
    for module in ("etrecord", "fitting", "calls", "xnnpack", "layers"):
        assert f" benchtasks.runtimes.executorch.{module}" not in ran.output
    assert " benchtasks.results.summary.layers" not in ran.output
