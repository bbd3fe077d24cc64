"""Reading an ETRecord, and telling whether it belongs to a program or a dump."""

import shutil
import zipfile

import pytest

from benchtasks.errors import BenchError
from benchtasks.results.summary import operators
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import ExecuTorch, etdump, etrecord, fitting, pte
from tests import mutations
from tests.runtimes.etrecords import DUMPS, GRAPH, MODELS, entries, graph, renamed, write

FLOAT, INT8 = (str(MODELS / f"{name}.etrecord") for name in ("encoder", "encoder_int8"))


def chosen(*records, model=MODELS / "encoder.pte"):
    return fitting.for_program(str(model), pte.read_method(str(model)), records)[0]


def refusal(code, function, *arguments, **keywords):
    with pytest.raises(BenchError) as caught:
        function(*arguments, **keywords)
    assert (caught.value.code, bool(caught.value.hint)) == (code, True)
    return str(caught.value)


def test_a_real_record_gives_modules_classes_and_lines():
    (record,) = etrecord.read(FLOAT)
    (place,) = record.places[record.kernels[1]]
    assert (record.method, place.modules) == ("forward", ("", "embedding"))
    assert place.line.code == "hidden = self.embedding(input_ids)"  # not torch's own line
    assert (record.classes[""], record.classes["layers.1.norm"]) == ("Encoder", "LayerNorm")
    assert (record.inputs, record.outputs) == ([(1, None), (1, None)], [(1, 32)])


def test_only_the_json_is_opened(monkeypatch):
    opened, real = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda self, one: opened.append(one.filename) or real(self, one)
    )
    etrecord.read(FLOAT)
    assert sorted(opened) == ["debug_handle_map", "delegate_map", GRAPH]


def test_python_s_infinities_and_the_older_layout_are_read(tmp_path):
    record = entries()
    numbers = [{"as_float": float("-inf")}, {"as_floats": [1.0, float("nan"), float("inf")]}]
    graph(record)["nodes"][0]["inputs"] = numbers
    record["edge_dialect_exported_program"] = record.pop(GRAPH)
    assert chosen(write(tmp_path / "r", record)) == chosen(FLOAT)


def test_each_model_takes_its_own_record():
    assert chosen(INT8, FLOAT) == etrecord.read(FLOAT)[0]
    assert chosen(FLOAT, INT8, model=MODELS / "encoder_int8.pte") == etrecord.read(INT8)[0]


@pytest.mark.parametrize("model", ["encoder_int8", "conv_xnnpack", "add", "two_methods"])
def test_another_model_is_refused_when_it_is_read(model):
    settings = Settings(etdump=True, etrecords=(FLOAT,))
    said = refusal("etrecord-mismatch", ExecuTorch().read_model, f"{MODELS / model}.pte", settings)
    assert f"{model}.pte" in said
    assert "encoder.etrecord" in said


@pytest.mark.parametrize("name", ["encoder_int8_3", "conv_xnnpack_10", "conv_portable_10"])
def test_another_model_s_dump_is_refused(tmp_path, name):
    dump = DUMPS / f"{name}.etdump"
    refusal("etrecord-mismatch", etdump.profile, dump, tmp_path, warmup=1, records=[FLOAT])
    assert not (tmp_path / "trace.json").exists()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("native_layer_norm", "erf", "instruction 21 is native_layer_norm.out, but erf in"),
        ("XnnpackBackend", "QnnBackend", "instruction 4 is a call of xnnpack, but a call of qnn"),
        ("aten._softmax", "aten.tanh", "instruction 13 holds other operators"),
        ("aten.linear", "aten.sub", "instruction 4 has 2 convolutions and matrix products, but 0"),
        ("aten.relu", "aten.linear", "22 has 4 convolutions and matrix products, but 5"),
        ('"39": 39', '"39": 39, "41": 39', "instruction 41 is no call, but sum"),
        ('"39": 39, ', "", "instruction 39 is sum.IntList_out, but absent"),
    ],
)
def test_one_difference_is_enough_for_a_program_and_for_a_dump(tmp_path, old, new, reason):
    record = write(tmp_path / "r", renamed(old, new, raw=True))
    assert reason in refusal("etrecord-mismatch", chosen, record)
    dump = DUMPS / "encoder_3.etdump"
    said = refusal("etrecord-mismatch", etdump.profile, dump, tmp_path, warmup=0, records=[record])
    assert reason in said


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('{"as_int": 32}', '{"as_int": 64}', "its outputs are [1, 32], but [1, 64]"),
        ("[7, 8, 9]", "[7, 14, 9]", "instruction 4 holds other operators"),
    ],
)
def test_a_program_also_shows_other_shapes_and_handles(tmp_path, old, new, reason):
    record = write(tmp_path / "r", renamed(old, new, raw=True))
    assert reason in refusal("etrecord-mismatch", chosen, record)


def test_of_records_that_fit_alike_the_one_named_like_the_model_is_taken(tmp_path):
    model = shutil.copy(MODELS / "encoder.pte", tmp_path / "m.pte")
    other = renamed("layers", "blocks")
    assert chosen(FLOAT, shutil.copy(FLOAT, tmp_path), model=model) == chosen(FLOAT)
    refusal("etrecord-ambiguous", chosen, FLOAT, write(tmp_path / "r", other), model=model)
    assert "blocks.0" in chosen(FLOAT, write(tmp_path / "m.etrecord", other), model=model).classes


def test_a_dump_takes_the_method_that_fits(tmp_path):
    both, other = entries(), entries("encoder_int8")
    both[GRAPH.replace("forward", "small")] = other[GRAPH]
    for name in ("debug_handle_map", "delegate_map"):
        both[name]["small"] = other[name]["forward"]

    def modules(record):
        dump = DUMPS / "encoder_int8_3.etdump"
        return etdump.profile(dump, tmp_path, warmup=0, records=[record]).modules

    assert modules(write(tmp_path / "r", both)) == modules(INT8)


def test_what_is_no_record_is_named(tmp_path):
    refusal("etrecord-not-found", etrecord.read, str(tmp_path / "none"))
    refusal("etrecord-not-found", etrecord.read, str(tmp_path))
    (tmp_path / "empty").touch()
    for path in (tmp_path / "empty", MODELS / "encoder.pte", MODELS / "encoder.input.npz"):
        refusal("etrecord-foreign", etrecord.read, str(path))
    (tmp_path / "lfs").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal("etrecord-foreign", etrecord.read, str(tmp_path / "lfs"))


def test_a_damaged_record_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes((MODELS / "encoder.etrecord").read_bytes()[:50_000])
    damaged = [
        str(tmp_path / "cut"),
        write(tmp_path / "no-graph", {k: v for k, v in entries().items() if k != GRAPH}),
        write(tmp_path / "no-delegates", entries() | {"delegate_map": {}}),
        write(tmp_path / "deep", entries() | {GRAPH: b'{"x":' + b"[" * 100_000}),
        write(tmp_path / "long", renamed("layers.0", "a." * 100_000)),
        write(tmp_path / "bzip2", entries(), zipfile.ZIP_BZIP2),
    ]
    for path in damaged:
        refusal("etrecord-corrupt", etrecord.read, path)


def test_a_record_that_unpacks_to_too_much_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(etrecord, "MOST_JSON_BYTES", 2_000_000)
    bomb = write(tmp_path / "r", entries() | {GRAPH: b" " * 2_000_000}, zipfile.ZIP_DEFLATED)
    assert "over 2 MB" in refusal("etrecord-too-large", etrecord.read, bomb)


def profile_both_ways(record, folder, what):
    for model in (None, str(MODELS / "encoder.pte")):
        with mutations.works_or_is_refused(what):
            dump = DUMPS / "encoder_3.etdump"
            profile = etdump.profile(dump, folder, warmup=2, model_path=model, records=[record])
            own = [module.own_ms for module in profile.modules]
            assert min(own) >= 0
            assert sum(own) == pytest.approx(profile.modules[0].mean_ms)
            assert sum(own) <= profile.total_ms
            operators.lines(profile, 15)


def test_damaged_bytes_give_a_profile_or_a_refusal(tmp_path):
    data = (MODELS / "encoder.etrecord").read_bytes()
    for number, chance in enumerate(mutations.trials(60)):
        kept = chance.choice([0, len(data) - 1200])  # the zip's directory is at its end
        (tmp_path / "r").write_bytes(data[:kept] + mutations.damaged(data[kept:], chance))
        profile_both_ways(str(tmp_path / "r"), tmp_path, f"trial {number}")


def test_changed_values_give_a_profile_or_a_refusal(tmp_path):
    record = entries()
    parts = [("debug_handle_map",), ("delegate_map",), (GRAPH, "graph_module", "signature")]
    for chance in mutations.trials(80):
        if chance.random() < 0.5:
            changed, what = mutations.changed(record, chance, chance.choice(parts))
        else:
            changed, at = entries(), chance.randrange(len(graph(record)["nodes"]))
            node = {key: graph(record)["nodes"][at][key] for key in ("target", "metadata")}
            graph(changed)["nodes"][at], what = mutations.changed(node, chance)
        profile_both_ways(write(tmp_path / "r", changed), tmp_path, what)
