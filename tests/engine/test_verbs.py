"""The engine by itself, with no step, result or log around it."""

import ast
import re

import pytest

from benchtasks.engine import Engine
from benchtasks.engine.schedules import Fixed, Round
from benchtasks.errors import BenchError
from benchtasks.request import arguments
from benchtasks.request.compose import compose
from benchtasks.steps.table import STEPS
from tests.e2e.command import MODELS, ROOT


def engine_for(line, folder):
    return Engine(compose(arguments.parse(line.split(), MODELS), MODELS, {}), folder)


def prepared(engine):
    plan = engine.plan()
    for build in plan.builds:
        engine.configure(build)
        engine.build(build)
    return plan.devices, [engine.prepare(case) for case in plan.cases]


def test_variants_can_be_measured_again_and_again(tmp_path):
    processes = []
    with engine_for("add.pte conv_xnnpack.pte --device local --iterations 3", tmp_path) as engine:
        devices, variants = prepared(engine)
        for _ in range(2):
            schedule = Fixed([tuple(variants)], 2, dict.fromkeys(variants, 0))
            with engine.lease(devices, "a test") as held:
                assert held.push(variants) == variants
                while due := schedule.next():
                    if isinstance(due, Round):
                        schedule.observe(measured := held.measure(due))
                        processes += measured.values()
    assert [len(process.samples_ms) for process in processes] == [3] * 8
    assert len({(tmp_path / process.log).stat().st_ino for process in processes}) == 8


def test_without_an_observer_a_failure_is_raised(tmp_path):
    with engine_for(
        "conv_xnnpack.pte --device local --timeout 0.001 --iterations 9999999", tmp_path
    ) as engine:
        devices, variants = prepared(engine)
        with engine.lease(devices, "a test") as held, pytest.raises(BenchError, match="time"):  # noqa: PT012
            held.push(variants)
            held.measure(Round(tuple(variants), 0, 1, interleaved=False))


def test_no_module_below_the_steps_knows_a_session():
    # These are also the names of an option, or of a command of adb, CMake or git.
    names = set(STEPS) - {"warmup", "devices", "push", "configure", "clean"}
    # And an experiment file has sections named compare and report.
    formats = ("table.py", "layout.py", "ovmobilebench.py")
    above = re.compile(r"(steps|terminal)/|(__init__|api|cli|sessions)\.py")
    found = [
        f"{file.name}: {node.value}"
        for file in (ROOT / "benchtasks").rglob("*.py")
        if not above.match(file.relative_to(ROOT / "benchtasks").as_posix())
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and node.value in names
        if not (file.name in formats and node.value in ("compare", "report"))
    ]
    assert found == [], "\n".join(found)


def test_further_cases_can_be_planned_on_the_same_device(tmp_path):
    other = compose(arguments.parse(["nan.pte"], MODELS), MODELS, {})
    with engine_for("add.pte --device local", tmp_path) as engine:
        first, second = engine.plan(), engine.plan(cases_of=other)
    assert str(second.cases[0]) == "nan.pte on local"
    assert second.devices == first.devices
