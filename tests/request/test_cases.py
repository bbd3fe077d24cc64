import re
from pathlib import Path

import pytest

import benchtasks
from benchtasks.errors import BenchError
from benchtasks.request import arguments, cases, sides, warning_codes
from benchtasks.request.compose import compose


def request(line, cwd="/home/user", defaults=""):
    given = arguments.parse(arguments.spliced(line.split()), Path(cwd))
    return compose(given, Path(cwd), arguments.parse(defaults.split(), Path("/repo")))


def labels(line):
    return [case.label for case in cases.expand(request(line))]


def pairs(line):
    return [tuple(case.label for case in one.cases) for one in sides.pair_up(request(line))]


def test_a_comma_makes_one_set_and_repetition_a_matrix():
    (case,) = cases.expand(request("m.pte --backends XNNPACK,vulkan -DA=1 -D B=x=y"))
    assert (case.settings.backends, case.settings.defines) == (
        ("xnnpack", "vulkan"),
        {"A": "1", "B": "x=y"},
    )
    assert labels("m.pte --num-threads 1 -DA=1 --num-threads=2 -DA=2 --warmup 1 --warmup 2") == [
        f"m.pte threads={threads} -DA={a}" for threads in (1, 2) for a in (1, 2)
    ]


def test_an_id_depends_on_what_is_measured_and_not_on_where_or_with_what_else():
    def case_id(line, cwd="/home/user", device="local"):
        return cases.expand(request(line, cwd))[0].id(device)

    same = case_id("m.pte")
    assert same == case_id(
        "out/m.pte other.pte --num-threads -1 --iterations 10 --repeats 5", "/ci"
    )
    assert same == case_id("m.pte --etdump --timeout 9 --expect e.npy")
    others = ("m.pte --num-threads 2", "m.pte --iterations 11", "n.pte", "m.pte --input i.bin")
    assert len({same, case_id("m.pte", device="SERIAL"), *map(case_id, others)}) == 6


def test_models_of_one_name_are_told_apart_and_one_given_twice_runs_once():
    assert labels("old/m.pte new/m.pte x/n.pte ./x/n.pte") == ["old/m.pte", "new/m.pte", "n.pte"]


def test_each_runtime_takes_the_models_and_options_that_are_its_own():
    line = (
        "a.pte b.tflite --runtime executorch --runtime ONE --runtime openvino --nireq 1 --nireq 2"
    )
    runtimes = [(case.name, case.runtime) for case in cases.expand(request(line))]
    assert (
        runtimes
        == [("a.pte", "executorch"), ("b.tflite", "onert")] + [("b.tflite", "openvino")] * 2
    )


def test_a_noxfiles_defaults_yield_to_the_command_line():
    asked = request(
        "--tag a=2 --repeats 3 --no-cleanup", defaults="m.pte --tag a=1 --tag b=1 --cleanup"
    )
    assert (asked.models[0].path, asked.tags) == ("/repo/m.pte", {"a": "2", "b": "1"})
    assert (asked.repeats, asked.cleanup) == (3, False)


def test_shards_split_evenly_whatever_the_order():
    keys = [str(n) for n in range(10)]
    parts = [cases.shard(keys, (index, 3)) for index in (1, 2, 3)]
    assert (sorted(key for part in parts for key in part), list(map(len, parts))) == (
        keys,
        [4, 3, 3],
    )
    assert cases.shard(reversed(keys), (2, 3)) == parts[1]


def test_too_many_cases_are_refused_before_they_are_made():
    with pytest.raises(BenchError, match="too-many-cases"):
        labels("m.pte " + " ".join(f"-D{name}={n}" for name in "ABCDEFGHI" for n in range(10)))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a.pte b.pte", [("a.pte", "b.pte")]),
        ("a.pte a.pte", [("a.pte", "a.pte (again)")]),
        ("a.pte b.pte --ref x --ref y", [(f"{m}.pte ref=x", f"{m}.pte ref=y") for m in "ab"]),
        ("a.pte b.pte c.pte", [("a.pte", "b.pte", "c.pte")]),
        ("a.pte --ref x --ref y --ref z", [tuple(f"a.pte ref={ref}" for ref in "xyz")]),
        ("a.pte -DX=1 -DX=0", [("a.pte -DX=1", "a.pte -DX=0")]),
        ("a.xml b.circle --nireq 2", [("a.xml", "b.circle")]),
    ],
)
def test_the_first_of_what_is_given_twice_is_the_baseline(line, expected):
    assert pairs(line) == expected


@pytest.mark.parametrize(
    "line",
    [
        "a.pte",
        "a.pte -DA=1 -DA=2 -DB=1 -DB=2",
    ],
)
def test_an_unclear_comparison_is_refused(line):
    with pytest.raises(BenchError, match="nothing-to-compare"):
        pairs(line)


def test_fail_on_knows_every_warning():
    source = "".join(path.read_text() for path in Path(benchtasks.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'(?:Notice|warn)\(\s*"([a-z0-9-]+)"', source)) == set(
        warning_codes.CODES
    )


def test_what_is_typed_twice_is_compared_in_every_cell_of_a_files_matrix(tmp_path):
    (study := tmp_path / "study.yaml").write_text(
        "models: [a.pte]\nrun: {matrix: {threads: [1, 2], defines: {A: [1]}}}"
    )
    for typed, across in (("--device x --device y", True), ("-DB=1 -DB=2 -DC=1", False)):
        found = sides.pair_up(request(f"--config {study} {typed}"))
        assert [pair.across_devices for pair in found] == [across] * 2
        assert [{case.settings.threads for case in one.cases} for one in found] == [{1}, {2}]


def test_a_new_commit_continues_a_cases_history():
    first, second = (cases.expand(request(f"m.pte --ref {ref}"))[0].key for ref in "ab")
    assert first == second


def test_models_inputs_and_sinks_are_the_run_s_own_files():
    asked = request("m.xml --input in.bin --expect out.bin --sink csv=out.csv")
    names = ("m.xml", "m.bin", "out.csv", "in.bin", "out.bin")
    assert cases.run_files(asked) == tuple(f"/home/user/{name}" for name in names)


def test_so_is_each_devices_file_of_a_sink(tmp_path):
    (log := tmp_path / "phone.log").touch()
    assert str(log) in cases.run_files(request("m.pte --sink mako={serial}.log", tmp_path))
