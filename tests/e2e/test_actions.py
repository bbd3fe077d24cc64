"""The workflows' and the action's own commands, in Actions' environment."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from benchtasks.results import history, journal
from benchtasks.results import merge as merging
from tests import wheelhouse
from tests.devices.watching import eventually
from tests.e2e import github
from tests.e2e.command import MODELS, ROOT, Ran
from tests.needs import need
from tests.results import nights
from tests.standins import checkout

CONV = MODELS / "conv_xnnpack.pte"
EXPERIMENT = """
project: {name: nightly}
models: [conv_xnnpack.pte, add.pte]
run:
  labels: ["phone:2"]
  matrix: {threads: [1, 2]}
"""


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    need(wheelhouse.can_install(), "run python -m tests.wheelhouse first")
    return tmp_path_factory.mktemp("installs"), set()


@pytest.fixture
def hub(tmp_path, installs):
    hub = github.Hub(tmp_path, *installs)
    (hub.repository / "bench.yaml").write_text(EXPERIMENT)
    yield hub
    for job in hub.jobs:
        if job.ran:
            job.ran.process.kill()


def add_models(hub):
    for name in ("conv_xnnpack.pte", "add.pte"):
        shutil.copy(MODELS / name, hub.repository)


def jobs_of(plan):
    plan.ran.ok()
    return json.loads(plan.outputs["matrix"])["include"]


def merged(hub):
    return json.loads((hub.artifacts / "benchmark/result.json").read_text())


def test_the_runners_workflow_publishes_what_a_phone_then_uses(hub, tmp_path, cache_dir):
    """Only the build's own script runs: the steps that call gh need GitHub."""
    checkout.make_checkout(tmp_path)
    steps = github.load(".github/workflows/runners.yml")["jobs"]["build"]["steps"]
    (script,) = (step["run"] for step in steps if "--publish" in step.get("run", ""))
    (nox := tmp_path / "benchtasks/bin/nox").parent.mkdir(parents=True)
    nox.write_text(f'#!/bin/sh\nexec {sys.executable} -m nox -f {ROOT}/noxfile.py "$@"\n')
    nox.chmod(0o755)
    # The stand-in NDK makes this machine's programs only.
    script = re.sub(r"--target=\S+", f"--target=android-{os.uname().machine}", script)
    env = os.environ | checkout.environment(tmp_path) | {"RUNNER_TEMP": str(tmp_path)}
    env["NOX_SCRIPT_MODE"] = "none"
    Ran([*github.BASH, script], hub.repository, tmp_path, env, tmp_path / "log").wait().ok()

    published = json.loads((tmp_path / "runners/index.json").read_text())["runners"].values()
    switches = ("BUILD_XNNPACK", "BUILD_KERNELS_LLM", "ENABLE_EVENT_TRACER")
    built = {" ".join(e["description"][f"-D EXECUTORCH_{s}"] for s in switches) for e in published}
    assert built == {f"{a} {b}" for a in ("ON OFF", "OFF OFF", "ON ON") for b in ("ON", "OFF")}
    assert all(any(name.startswith("release v") for name in e["sources"]) for e in published)


def test_two_shards_on_two_devices_merge_into_every_case_once(hub, rig):
    plan = hub.plan(config="bench.yaml")  # with no device and no model yet
    entries = jobs_of(plan)
    assert [(job["label"], job["shard"]) for job in entries] == [("phone", "1/2"), ("phone", "2/2")]

    add_models(hub)
    phones = rig(devices=2)
    jobs = [hub.measure(*each).run() for each in zip(entries, phones.serials, strict=True)]
    for index, job in enumerate(jobs):
        job.ran.ok()
        assert (job.outputs["status"], job.outputs["cases"]) == ("ok", "2")
        groups = [c for c in github.commands(job.ran.output) if c[0].endswith("group")]
        assert [text for _, _, text in groups] == [
            *("configure", "", "build-runner", "", "push", "", "warmup", "", "bench", "")
        ]
        assert not list(phones.data(index).rglob("*.pte"))
    merge = hub.merge(plan)
    merge.ran.ok()

    cases = merged(hub)["cases"]
    assert sorted((c["model"]["name"], c["params"]["threads"], c["status"]) for c in cases) == [
        (name, threads, "ok") for name in ("add.pte", "conv_xnnpack.pte") for threads in (1, 2)
    ]
    assert {case["device"]["id"] for case in cases} == set(phones.serials)
    assert merge.summary.startswith("## nightly\n\n4 of 4 cases measured on 2 devices · 2 runs")
    rows = [line.split(" | ") for line in merge.summary.splitlines() if line.startswith("| `")]
    assert [float(row[3].strip("*")) for row in rows] == [
        pytest.approx(case["stats"]["median_ms"], rel=0.01, abs=0.001) for case in cases
    ]
    assert [row[0] for row in rows] == [
        f"| `{case['model']['name']} · threads={case['params']['threads']}`" for case in cases
    ]
    assert (merge.outputs["status"], merge.annotations("error")) == ("ok", [])
    assert merge.summary.count("benchtasks bench --replay result.json") == 1
    assert merge.summary.count("\nbenchtasks bench --config=bench.yaml ") == 2
    uploaded = {path.name for path in hub.artifacts.rglob("*") if path.is_file()}
    assert uploaded == {"result.json", "journal.jsonl", "events.jsonl", "report.html"}


def test_merge_names_what_failed_and_every_job_that_left_nothing(hub):
    plan = hub.plan(config="bench.yaml", labels="phone:2, Board")
    first, second, _ = jobs_of(plan)

    nothing = hub.merge(plan)
    nothing.ran.refused("missing-shard")
    assert "**3 shards missing**" in nothing.summary

    shutil.copy(CONV, hub.repository)  # add.pte stays missing
    unnamed = hub.measure(second, "").run()
    assert unnamed.ran.status
    assert "BENCHTASKS_DEVICE" in unnamed.ran.output
    hub.measure(first, "local").run()
    merge = hub.merge(plan)
    merge.ran.refused("missing-shard")
    missing = [text for title, text in merge.annotations("error") if title == "missing-shard"]
    assert [text.split(" left")[0] for text in missing] == [
        "Shard 2/2 on phone",
        "Shard 1/1 on board",
    ]
    assert merge.summary.count("\n## ") == 0
    assert (len(merged(hub)["cases"]), merge.outputs["status"]) == (2, "failed")


def test_a_cancelled_job_stops_the_runner_and_keeps_what_was_finished(hub, rig, bench):
    add_models(hub)
    (hub.repository / "bench.yaml").write_text(
        "models: [add.pte, {path: conv_xnnpack.pte, iterations: 10000000}]\nrun: {warmup: 0}"
    )
    phone = rig()
    (entry,) = jobs_of(hub.plan(config="bench.yaml", labels="phone"))
    job = hub.measure(entry, phone.serials[0])

    def cancel(ran):
        ran.until("add.pte on").until(lambda: "conv_xnnpack" in phone.shell(0, "ps -A -o ARGS"))
        ran.until(lambda: list(job.temp.glob("run/cases/conv*/process-1.log")))
        ran.process.send_signal(signal.SIGINT)  # to the step's process alone, as GitHub does

    job.run(cancel).ran.refused("interrupted")
    eventually(lambda: "benchtasks-executorch" not in phone.shell(0, "ps -A -o ARGS"))
    assert not list(phone.data(0).rglob("*.pte"))
    kept = json.loads((hub.artifacts / "benchmark--phone-1/result.json").read_text())
    assert [case["status"] for case in kept["cases"]] == ["ok", "pending"]
    assert "1 of 2 cases measured" in job.summary
    assert "waiting" not in bench(MODELS / "add.pte").ok().output.lower()


@pytest.fixture
def api():
    """GitHub's API for one workflow. `api.green` maps an event to its last run that passed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, run = urlsplit(self.path), {"workflow_id": 7, "head_branch": "main"}
            query = {key: value for key, (value,) in parse_qs(url.query).items()}
            wanted = {"status": "success", "branch": "main"}.items() <= query.items()
            if self.headers["Authorization"] != "Bearer the-job-token":
                return self.send_error(403)
            if url.path == "/repos/o/r/actions/runs/99":
                answer = run | {"run_number": 9, "head_sha": "f" * 40}
            elif url.path == "/repos/o/r/actions/workflows/7/runs" and wanted:
                found = server.green.get(query["event"])
                answer = {"workflow_runs": [run | found] if found else []}
            else:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.green = {}
        server.env = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_RUN_ID": "99",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_scheduled_check_compares_with_the_last_green_commit(hub, api, tmp_path):
    hub.repository = top = checkout.make_checkout(tmp_path)
    shutil.copy(CONV, top)
    (top / "bench.yaml").write_text("models: conv_xnnpack.pte\ncompare: {pairs: 8}")
    older, green = checkout.commit(top), checkout.commit(top)
    checkout.set_work(top, 3_000_000)
    head = checkout.commit(top)
    inputs = {"config": "bench.yaml", "labels": "phone", "baseline": "last-green"}

    (first,) = jobs_of(hub.plan(api.env, **inputs))
    assert f"--ref={head} --ref={head}" in first["args"]
    hub.plan(api.env | {"GITHUB_RUN_ID": "404"}, **inputs).ran.refused("no-history")

    api.green["schedule"] = {"run_number": 3, "head_sha": older}
    api.green["workflow_dispatch"] = {"run_number": 5, "head_sha": green}
    plan = hub.plan(api.env, **inputs)
    job = hub.measure(*jobs_of(plan), "local", checkout.environment(tmp_path)).run()
    job.ran.refused("regression")
    assert [title for title, _ in job.annotations("error")] == ["regression"]
    assert re.search(f"{head}.* slower than .*{green}", dict(job.annotations("warning"))["slower"])

    merge = hub.merge(plan)
    merge.ran.refused("jobs-failed")
    assert (merge.outputs["verdict"], merge.outputs["status"]) == ("slower", "failed")
    assert [case["runner"]["build"]["commit"] for case in merged(hub)["cases"]] == [green, head]


@pytest.mark.parametrize("in_lfs", [False, True])
def test_a_check_in_a_repository_of_models_compares_those(hub, tmp_path, in_lfs):
    top = hub.repository
    checkout.git(top, "init", "--quiet", "--template=")
    if in_lfs:
        need(shutil.which("git-lfs"), "git-lfs is not installed")
        checkout.git(top, "lfs", "install", "--local", "--skip-repo")
        checkout.git(top, "lfs", "track", "*.pte")
    (top / "bench.yaml").write_text("models: net.pte\ncompare: {pairs: 8}")
    commits = []
    for model in (CONV, MODELS / "conv_portable.pte"):
        shutil.copyfile(model, top / "net.pte")
        commits.append(checkout.commit(top))
    hub.repository = tmp_path / "clone"  # like Actions' checkout, it has only LFS's pointers
    checkout.git(tmp_path, "clone", "--quiet", top.as_uri(), "clone")

    plan = hub.plan(config="bench.yaml", labels="phone", baseline=commits[0])
    (entry,) = jobs_of(plan)
    assert entry.get("lfs") == (" ".join(commits) if in_lfs else None)
    job = hub.measure(entry, "local", {"GITHUB_SERVER_URL": "http://127.0.0.1"}).run()
    job.ran.refused("regression")
    assert hub.merge(plan).outputs["verdict"] == "slower"
    assert [case["model"]["commit"] for case in merged(hub)["cases"]] == [commits[0], None]


def test_the_nightly_recipe_hands_its_history_on_and_reports_a_step(hub, tmp_path):
    (gh := tmp_path / "bin/gh").parent.mkdir()
    gh.write_text(
        f'#!/bin/sh\n[ -z "$OUTAGE" ] || exit 1\ncd {hub.artifacts}/history 2>/dev/null || exit 0\n'
        'case $1 in api) echo 7 ;; run) cp history.db "$RUNNER_TEMP" ;; esac\n'
    )
    gh.chmod(0o755)
    steps = github.load("examples/nightly.yml")["jobs"]["history"]["steps"]
    (tonight := hub.artifacts / "benchmark").mkdir()

    def job(runs, **env):
        journal.Recorder(tonight, merging.merge(runs, "merged"), sync=True)
        env["PATH"] = f"{gh.parent}{os.pathsep}{os.environ['PATH']}"
        return github.Job(hub, steps, {}, env).run()

    runs = nights.of(1, (6, 10), (4, 12), (1, 15))
    job(runs[:6]).ran.ok()
    assert job(runs[6:7], OUTAGE="1").ran.status
    stepped = job(runs[6:10])
    stepped.ran.ok()
    assert "1 lasting step, 1 for the worse, in 1 case over 10 runs" in stepped.summary
    worse = job(runs[10:])
    worse.ran.refused("regression")
    assert "The newest run is worse" in worse.summary
    assert len(history.read(hub.artifacts / "history/history.db")) == 11


def test_a_baseline_that_is_gone_falls_back_unless_it_was_typed(bench, api, tmp_path):
    top, gone = checkout.make_checkout(tmp_path), "a" * 40
    head = checkout.commit(top)
    (tmp_path / "event.json").write_text(json.dumps({"before": gone}))
    api.green["schedule"] = {"run_number": 3, "head_sha": gone}

    def plan(baseline, **env):
        env |= github.environment(tmp_path) | api.env | {"GITHUB_TOKEN": "the-job-token"}
        words = ("m.pte", "--job-matrix", "--labels=a", f"--baseline={baseline}")
        return bench(*words, session="plan", cwd=top, env=env)

    itself = f"--ref={head} --ref={head}"
    assert itself in plan("0" * 40).ok().output
    for ran in (plan("last-green"), plan(gone, GITHUB_EVENT_PATH=str(tmp_path / "event.json"))):
        assert itself in ran.ok().output
        assert [c[:2] for c in github.commands(ran.output)] == [("warning", "baseline-gone")]
    plan(gone, GITHUB_EVENT_PATH="").refused("unknown-ref")
    assert f"--ref=main --ref={head}" in plan("main").ok().output


def test_shards_that_scanned_different_models_fail_the_merge(bench, tmp_path):
    def shard(index, names):
        (folder := tmp_path / f"{names}-{index}/models").mkdir(parents=True)
        for name in names:
            shutil.copy(CONV, folder / f"{name}.pte")
        (folder.parent / "e.yaml").write_text("models: {directories: [models]}")
        words = ("--config=e.yaml", "--device=local", "--runner-label=a", f"--shard={index}/2")
        return bench(*words, cwd=folder.parent).ok().folder

    first, words = shard(1, "ab"), ("--labels=a:2", "--fail-on=missing-shard")
    bench(first, shard(2, "ab"), *words, session="report").ok()
    bench(first, shard(2, "b"), *words, session="report").refused("missing-shard")


def test_a_failed_case_fails_the_merge_of_jobs_only(bench):
    job = bench("absent.pte", "--device=local", "--runner-label=a", "--shard=1/1").folder
    bench(job, session="report").ok()
    assert bench(job, "--labels=a", session="report").refused("jobs-failed").cases


@pytest.mark.parametrize(
    ("said", "session"),
    [("pairs: 4", "compare"), ("fail_on_regression: true", "compare"), ("seed: 1", "bench")],
)
def test_an_experiments_compare_section_decides_the_session(bench, tmp_path, said, session):
    (tmp_path / "e.yaml").write_text(
        f"models: {CONV}\nrun: {{matrix: {{threads: [1, 2]}}}}\ncompare: {{{said}}}"
    )
    jobs = bench("--config=e.yaml", "--job-matrix", "--labels=a", session="plan").ok()
    assert f"nox -s {session} " in jobs.output
    words = ("--config=e.yaml", "--device=local")
    assert f"\n  {session} " in bench(*words, session="plan").ok().output
    assert ("option-unused" in bench(*words).ok().warnings) == ("regression" in said)


def test_the_action_takes_its_inputs_as_text(hub):
    name = "$(touch ran) `touch ran`;\n::error::x ##[error]y\nstatus=no.pte"
    shutil.copy(CONV, hub.repository / name)
    job = hub.action(device="local", args=f"{shlex.quote(name)}\n--tag a=$(touch${{IFS}}ran)")
    job.ran.ok()

    result = json.loads((job.work / job.outputs["result"]).read_text())
    assert (result["cases"][0]["model"]["name"], result["tags"]) == (
        name,
        {"a": "$(touch${IFS}ran)"},
    )
    assert not (job.work / "ran").exists()
    assert {name for name, _, _ in github.commands(job.ran.output)} <= {
        *("group", "endgroup", "warning")
    }
    assert job.outputs.keys() == github.load("action.yml")["outputs"].keys()
    assert (job.outputs["status"], job.outputs["command"]) == ("ok", result["command"])
    assert "--cleanup" in result["command"]
    assert "name the device" in hub.action(device="", args="m.pte").ran.output


def test_a_runners_output_issues_no_command(bench, tmp_path):
    check = tmp_path / "check"
    check.write_text(
        "#!/bin/sh\nprintf '  ::add-mask::a\\nb\\r::stop-commands::c ##[group]d'\nexit 1"
    )
    check.chmod(0o755)
    ran = bench(CONV, "--device=local", "--validate", check, env=github.environment(tmp_path))

    assert "add-mask" in ran.output
    issued = [name for name, _, _ in github.commands(ran.output)]
    assert issued == ["group", "endgroup"] * 4 + ["error"]
    assert github.outputs(tmp_path)["failed"] == "1"


def test_json_on_stdout_stays_pure(bench, tmp_path):
    tag = "##[error]x"
    script = 'exec "$@" 2>stderr'
    argv = [sys.executable, "-m", "benchtasks", "bench", CONV, "--device=local", f"--tag=a={tag}"]
    env = os.environ | github.environment(tmp_path) | {"PYTHONPATH": str(ROOT)}
    argv = ["sh", "-c", script, "-", *argv, "--args=--log-format json"]
    ran = Ran(argv, tmp_path, tmp_path, env, tmp_path / "log").wait().ok()

    events = [json.loads(line) for line in ran.output.splitlines()]
    assert tag in events[0]["command"]
    assert not github.commands(ran.output)
    assert ("group", None, "bench") in github.commands((tmp_path / "stderr").read_text())


def test_the_summary_stays_within_githubs_limit(bench, tmp_path):
    env = github.environment(tmp_path)
    (tmp_path / "summary").write_text("x" * (2**20 - 300))
    bench(CONV, "--device=local", env=env).ok()

    summary = (tmp_path / "summary").read_bytes()
    assert len(summary) <= 2**20
    assert b"1 of 1 case measured" in summary
    assert b"left out for lack of room" in summary


def test_a_bad_option_is_annotated_too(bench, tmp_path):
    ran = bench(CONV, "--iterations=0", env=github.environment(tmp_path)).refused("bad-value")
    assert [(name, title) for name, title, _ in github.commands(ran.output)] == [
        ("error", "bad-value")
    ]
    assert "--iterations must be" in (tmp_path / "summary").read_text()
    assert github.outputs(tmp_path) == {"status": "failed"}


@pytest.mark.parametrize(
    ("labels", "code"),
    [("", "no-labels"), ("a:0", "bad-value"), ("a:1,a:2", "bad-value"), ('a"]', "bad-value"),
     ("Pixel 8", "bad-value"), ("a:200,b:57", "too-many-jobs")],
)  # fmt: skip
def test_bad_labels_are_refused(bench, labels, code):
    bench("m.pte", "--job-matrix", f"--labels={labels}", session="plan").refused(code)


def test_a_matrix_needs_no_model_folder(bench, tmp_path):
    (tmp_path / "e.yaml").write_text("models: {directories: [absent]}\nrun: {labels: [a, b]}")
    assert "2 jobs" in bench("--config=e.yaml", "--job-matrix", session="plan").ok().output


def test_exclusions_leave_no_shard_to_fail(bench, tmp_path):
    (tmp_path / "e.yaml").write_text(
        f"models: {CONV}\nrun: {{matrix: {{threads: [1, 2]}}, exclude: [{{threads: 2}}]}}"
    )
    shards = [bench("--config=e.yaml", "--device=local", f"--shard={i}/2").ok() for i in (1, 2)]
    assert [len(ran.cases) for ran in shards] == [1, 0]


def test_no_fork_reaches_a_runner_and_no_input_reaches_a_script():
    for path in (*ROOT.glob(".github/workflows/*.yml"), ROOT / "action.yml"):
        text, document = path.read_text(), github.load(path)
        jobs = document.get("jobs", {"action": document.get("runs")}).values()
        steps = [step for job in jobs for step in job.get("steps", ())]
        assert not any("${{" in step.get("run", "") for step in steps)
        assert all(re.search("@[0-9a-f]{40}$", step["uses"]) for step in steps if "uses" in step)
        if "self-hosted" in text or "benchmark.yml" in text:
            events = document[True].keys()  # YAML reads `on` so
            assert events <= {"push", "schedule", "workflow_dispatch", "workflow_call"}


def test_the_ci_workflow_agrees_with_the_ci_script():
    steps = github.load(".github/workflows/ci.yml")["jobs"]["ci"]["steps"]
    workflow = "\n".join(step.get("run", "") for step in steps)
    script = (ROOT / ".ci/run").read_text().replace("\\\n", " ")

    def packages(text):
        return set(re.search(r"--no-install-recommends([^>\n]*)", text)[1].split())

    assert packages(workflow) == packages(script) | {"python3-venv"}  # which the script needs first
    (conda,) = (step["with"]["create-args"] for step in steps if step.get("id") == "tools")
    assert conda.split("conda-forge")[1].split() == re.search("conda-forge(.*)", script)[1].split()
    assert all(re.search(r"nox -s ci\b", text) for text in (workflow, script))
