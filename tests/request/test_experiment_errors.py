"""What is wrong with an experiment file, and where."""

import contextlib
import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.errors import BenchError
from benchtasks.request import cases, experiment
from benchtasks.yamlfiles import document
from tests.request.experiments import Study

LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
)
MANY = list(range(1, 101))


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(("text", "start", "words"), [
    ("modles: a.pte", "[config-key] e.yaml:1:1:", "did you mean models?"),
    ("device: local", "[config-key] e.yaml:1:1:", "did you mean devices?"),
    ("run:\n  repeets: 3", "[config-key] e.yaml:2:3:", "did you mean repeats?"),
    ("run:\n  matrix:\n    num-threads: [1]", "[config-key] e.yaml:3:5:", "did you mean threads?"),
    ("run: {matrix: {niter: [1]}}", "[config-key] e.yaml:1:16:", "did you mean iterations?"),
    ("repeats: 3", "[config-key] e.yaml:1:1:", "belongs directly under run"),
    ("run: {matrix: {repeats: [1]}}", "[config-key] e.yaml:1:16:", "belongs directly under run"),
    ("run: {resume: x}", "[config-key] e.yaml:1:7:", "on the command line"),
    ("project: {zzz: 1}", "[config-key] e.yaml:1:11:", "It takes name, run_id, description"),
    ("run:\n  threads: 1\n  matrix: {threads: [2]}", "[config-key] e.yaml:3:12:", "e.yaml:2:3"),
    ("build: {defines: {A: 1}}\nrun: {matrix: {defines: {A: [2]}}}", "[config-key]", "also set"),
    ("run:\n  runtime: openvinno", "[config-value] e.yaml:2:12:", "did you mean openvino?"),
    ("run: {matrix: {threads: [1, two]}}", "[config-value] e.yaml:1:29:", "not 'two'"),
    ("run: {repeats: 0}", "[config-value] e.yaml:1:16:", "repeats must be a whole number"),
    ("run: {threads: [1, 2]}", "[config-value] e.yaml:1:16:", "under matrix"),
    ("run: {matrix: {threads: []}}", "[config-value] e.yaml:1:25:", "not an empty list"),
    ("run: {matrix: {warmup: [1, null]}}", "[config-value] e.yaml:1:28:", "not nothing"),
    ("run: fast", "[config-value] e.yaml:1:6:", "must be a mapping"),
    ("- a.pte", "[config-value] e.yaml:1:1:", "the file must be a mapping"),
    ("devices: []", "[config-value] e.yaml:1:10:", "not an empty list"),
    ("models: [{name: a}]", "[config-value] e.yaml:1:10:", "has no path"),
    ("report: {sinks: {type: cvs, path: a}}", "[config-value] e.yaml:1:24:", "did you mean csv?"),
    ("run: {exclude: [{}]}", "[config-value] e.yaml:1:17:", "exclude must be"),
    ("models: conv.pte\nrun: {exclude: {models: cnov}}", "[config-value]", "did you mean conv?"),
    ("run:\n  warmup: 1\n  warmup: 2", "[config-syntax] e.yaml:3:3:", "given at e.yaml:2:3"),
    ("run:\n\trepeats: 3", "[config-syntax] e.yaml:2:1:", "not tabs"),
    ("models:\xa0a.pte\nrun: {}", "[config-syntax] e.yaml:2:4:", "no-break"),
    ("```yaml\nrun: {}\n```", "[config-syntax] e.yaml:1:1:", "backticks"),
    ("models: [a.pte\nrun: 1", "[config-syntax] e.yaml:2:4:", "from line 1"),
    ("# nothing", "[config-syntax] e.yaml:", "empty"),
    ("models: a\n---\nmodels: b", "[config-syntax] e.yaml:3:1:", "second document"),
    ("models: !!python/name:os.getcwd a", "[config-syntax] e.yaml:1:9:", "tags"),
    ("models: &a [*a]", "[config-syntax] e.yaml:1:13:", "alias"),
    ("[a]: b", "[config-syntax] e.yaml:1:1:", "a key must be a name"),
    ("run: {<<: 1}", "[config-syntax] e.yaml:1:7:", "merge"),
    ("run: {}\nmodels: größe.pte".encode("cp1252"), "[config-syntax] e.yaml:2:", "UTF-8"),
])  # fmt: skip
def test_a_mistake_is_named_with_its_place(study, text, start, words):
    said = study.refusal(text)
    assert said.startswith(start)
    assert words in said


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("#" * (document.MAX_BYTES + 1), "config-too-large", "larger than 1 MiB"),
        (LAUGHS, "config-too-large", "aliases stand for more than 1 MiB"),
        (f"models: [&a a{', *a' * 1001}]", "config-too-large", "1,000 aliases"),
        ("[" * 500, "config-too-large", "20 deep"),
        (f"models: [{'a,' * 400_000}]", "config-too-large", "20,000 keys and values"),
        (f"run: {{exclude: {{warmup: {MANY}, threads: {MANY}}}}}", "config-too-large", "1,000 ex"),
        (
            f"run: {{matrix: {{warmup: &n {MANY}, threads: *n, iterations: *n, timeout: *n}}}}",
            "too-many-cases",
            "e.yaml:1:7: the matrix has more than 10,000",
        ),
        (
            f"models: [a.pte, b.pte]\nrun: {{matrix: {{warmup: &n {MANY}, threads: *n}}}}",
            "too-many-cases",
            "20,000",
        ),
    ],
    ids=["size", "laughs", "aliases", "depth", "length", "exclusions", "matrix", "cases"],
)
def test_a_file_past_a_limit_is_refused(study, text, code, words):
    said = study.refusal(text)
    assert said.startswith(f"[{code}]")
    assert words in said


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_what_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(BenchError, match="config-unreadable"):
        experiment.load(tmp_path / name, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"devices:\n  - name: ssh://pi\n    password:{slip}\n"
            for slip in (" *hunter2", " !hunter2", " @hunter2", ' "hunter2', " [hunter2]")
        ),
        "devices:\n  - name: ssh://pi\n    password: hunter2: x",
        "devices:\n  - name: ssh://pi\n    password:hunter2\n",
        "devices:\n  - password:hunter2: x",
        "devices: {name: ssh://pi, password: my,hunter2}",
        "devices: ssh://pi:hunter2@host",
        "devices: ssh://pi:[hunter2]@host",
        "device: {host: 'me:hunter2@pi', username: me}",
        "run: password:hunter2",
    ],
)
def test_no_error_repeats_a_password(study, text):
    assert "hunter2" not in study.refusal(text)


def test_a_password_is_kept_as_written_and_out_of_sight(study):
    request = study.load("devices: {name: ssh://pi, password: 0123}")
    assert request.devices[0].password.reveal() == "0123"
    assert "0123" not in repr(request.devices)


WHOLE = """
project: {name: n}
models: {directories: [.], extensions: [pte], models: [{path: a.pte, matrix: {method: [m]}}]}
run:
  cpus: [1]
  warmup: 1
  matrix: {threads: [1], inputs: [[a]], defines: {A: [1]}}
  exclude: [{models: a, devices: [local], defines: {A: 1}}]
report: {sinks: [{type: csv, path: a}], tags: {a: b}}
"""
DIALECTS = [
    yaml.safe_load(WHOLE + own)
    for own in (
        "devices: [{name: 'ssh://a', password: b}]\nbuild: {defines: {B: 1}}",
        "device: {kind: android, serials: [a], use_root: no}\npackage: {extra_files: [a]}",
        "device: {host: a, port: 1}\nopenvino: {source_dir: a, toolchain: {cmake: a}, options: {}}",
    )
]
JUNK = st.sampled_from([None, "", "x", "~x", "\0", -1, True, [], [None], [[]], {}, {"a": {}}, [{}]])


def slots(tree):
    for key in range(len(tree)) if isinstance(tree, list) else tree:
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from slots(tree[key])


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(data=st.data())
def test_any_value_anywhere_loads_or_is_refused_in_words(tmp_path_factory, data):
    tree = copy.deepcopy(data.draw(st.sampled_from(DIALECTS)))
    places = list(slots(tree))
    parent, key = places[data.draw(st.integers(0, len(places) - 1))]
    parent[key] = data.draw(JUNK)
    study = Study(tmp_path_factory.mktemp("junk"))
    with contextlib.suppress(BenchError):
        request = study.load(yaml.safe_dump(tree))
        for case in cases.expand(request):
            assert cases.Exclusions(request.exclude).match(case, "local") in (True, False)
