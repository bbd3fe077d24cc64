"""Made-up results for the tests of merging, the sinks and the report."""

import random
import zlib

from msgspec.structs import replace

from benchtasks.results import model as m
from benchtasks.results import ranking
from benchtasks.results.merge import merge
from benchtasks.results.stats import summarise

AWKWARD = [
    "=1+1 <b>'x\";.pte",
    '</script><img src="data:," onerror="window.injected=1"><!--<script>',
    "a|b\\|c `d` ``e`` *f* _g_ [h](i) ~~j~~ $k$ &amp; :smile: www.example.invalid\\",
    "`edge`",
    "two\nlines\r\n# three ```",
    "@someone",
    "-2+3",
    "\t=tab",
    " +space",
    "%{x} $title <br> <a href='#x'>模型</a>",
]
BROKEN = m.Failure("runner-crashed", "The runner crashed.", "Read its output.", "line 1\nline 2")


def case(name="net.pte", *samples, device="phone", host="lab", params=None, **fields):
    """A finished case with one process for each list of samples."""
    params = params or {}
    processes = fields.pop("processes", None) or [
        m.Process(load_ms=5.0, warmup_ms=[9.0], samples_ms=list(own))
        for own in samples or [[1.0, 2.0, 6.0]]
    ]
    identity = ascii([name, device, params, fields.get("backends")])
    defaults = {
        "id": f"case-{zlib.crc32(identity.encode()):08x}",
        "run_id": "",
        "status": "ok",
        "model": m.ModelInfo(name=name, sha256="a" * 64),
        "runner": m.RunnerInfo(sha256="b" * 64, name="benchtasks-executorch"),
        "runtime": "executorch",
        "backends": ["xnnpack"],
        "device": m.DeviceInfo(id=device, kind="adb", host=host),
        "params": params,
        "processes": processes,
        "stats": summarise(processes),
    }
    return m.CaseResult(**defaults | fields)


def failed(name="bad.pte", **fields):
    """It keeps the numbers of a process that finished, which no sink may show."""
    return case(name, [777.0, 777.0], **{"status": "failed", "error": BROKEN} | fields)


def pending(name="late.pte", **fields):
    return case(name, [777.0, 777.0], status="pending", **fields)


def run(*cases, run_id="run-1", day=1, **fields):
    times = {"started": f"2026-03-{day:02}T10:00:00Z", "finished": f"2026-03-{day:02}T11:00:00Z"}
    own = [replace(one, run_id=run_id) for one in cases]
    return m.Result(run_id=run_id, cases=own, **times | fields)


def comparison(baseline, candidate, verdict="slower", ratio=1.1, **fields):
    defaults = {
        "ci": ratio and (ratio - 0.02, ratio + 0.02),
        "confidence": 0.95,
        "threshold": 0.03,
        "pairs": 10,
        "interleaved": True,
    }
    ids = {"baseline": baseline.id, "candidate": candidate.id}
    return m.Comparison(verdict=verdict, ratio=ratio, **ids | defaults | fields)


def raced(name, ms):
    rounds = [m.Process(samples_ms=[ms * (1 + (at * ms % 3) / 1e4)], pair=at) for at in range(8)]
    return case(name, processes=rounds, params={"pairs": 8})


def ranked(run_id="run-1", slow="slow.pte"):
    result = run(raced(slow, 4.0), raced("best.pte", 2.0), raced("twin.pte", 2.01), run_id=run_id)
    result.rankings = [ranking.rank(result.cases, 0.03, 0.05 / 3)]
    return result


def tuned(verdict, **names):
    result = ranked(**names)
    default, winner, twin = result.cases
    runs = {"baseline_run": "run-1", "candidate_run": "run-1"}
    result.comparisons = [comparison(default, winner, verdict, 0.6, **runs)]
    use = m.Choice(case=winner.id, options=["--cpus", "4-7"])
    result.tuned = [
        m.Tuned(
            run_id="run-1",
            default=default.id,
            use=use if verdict == "faster" else m.Choice(case=default.id, options=[]),
            least_cpu=m.Choice(case=twin.id, options=["--num-threads", "1"]),
        )
    ]
    return result


def profile(*names):
    times = [2.0 / rank**1.5 for rank in range(1, len(names) + 1)]
    operators = [
        m.Operator(
            name=name,
            backend="portable" if rank % 3 == 2 else "xnnpack",
            calls=rank + 1,
            mean_ms=ms,
            share=ms / sum(times),
        )
        for rank, (name, ms) in enumerate(zip(names, times, strict=True))
    ]
    return m.Profile(operators=operators, total_ms=sum(times))


def noisy(rng, ms, minute, day=1, iterations=50):
    centre = ms * rng.gauss(1, 0.015)
    before, after = (
        m.Conditions(
            thermal_status=0,
            temperatures_c={"cpu": 34 + minute / 4 + rise + rng.random()},
            battery_percent=90 - minute // 6,
            cpu_khz={0: 1_800_000, 7: 2_850_000},
        )
        for rise in (0, 2)
    )
    return m.Process(
        load_ms=rng.uniform(10, 14),
        warmup_ms=[centre * 2.2, centre * 1.3, centre * 1.1],
        samples_ms=[centre * (0.97 + rng.lognormvariate(-3.5, 0.7)) for _ in range(iterations)],
        throughput_fps=1000 / centre,
        peak_rss_bytes=48_000_000,
        started=f"2026-03-{day:02}T10:{minute:02}:00Z",
        wall_ms=20_000,
        before=before,
        after=after,
    )


def study(days=2):
    """Nightly runs with something for every section of the report."""
    rng = random.Random(0)
    return merge([_night(rng, day, day == days) for day in range(1, days + 1)], "merged")


def _night(rng, day, last):
    cases = []
    for name, ms in (("mobilenet.pte", 6.0), ("resnet.pte", 31.0)):
        for device, slowdown in (("phone", 1.0), ("ssh://pi@board", 2.4)):
            for threads in (1, 2, 4):
                own = ms * slowdown / threads**0.7 * (1.08 if last and ms > 10 else 1)
                processes = [noisy(rng, own, 15 * n + len(cases), day) for n in range(4)]
                params = {"threads": threads, "iterations": 50}
                cases.append(case(name, device=device, params=params, processes=processes))
    cases[0].discarded = [replace(noisy(rng, 8.0, 20, day), reason="thermal status severe")]
    cases[0].profile = profile("Convolution", "Add", "aten::softmax", "Clamp", "Fully Connected")
    cases[2].warnings = [m.Notice("noisy", "Iterations vary by 12% of their mean.")]
    about = {"name": "Nightly", "tags": {"branch": "main"}, "command": "benchtasks bench net.pte"}
    if not last:
        return run(*cases, run_id=f"run-{day}", day=day, **about)
    moved = m.OperatorChange(name="Add", backend="xnnpack", baseline_ms=1.0, candidate_ms=1.5)
    comparisons = [
        comparison(cases[0], cases[1], "faster", 0.88),
        comparison(cases[3], cases[4], "equivalent", 1.004),
        comparison(cases[6], cases[7], "slower", 1.08, operators=[moved]),
        comparison(cases[9], cases[10], "inconclusive", 1.018, pairs_needed=34),
    ]
    about |= {"comparisons": comparisons, "shard": (1, 2)}
    return run(*cases, failed(), pending(), run_id=f"run-{day}", day=day, **about)


def awkward():
    """Two runs with awkward text in every place that takes the user's."""
    rng = random.Random(0)
    runs = []
    for day in (1, 2):
        cases, comparisons = [], []
        for text in AWKWARD:
            fields = {
                "device": text,
                "backends": [text],
                "tags": {text: text},
                "effective": {text: text},
                "warnings": [m.Notice("odd", f"About {text} here.")],
                "profile": profile(text),
            }
            pair = [
                case(text, params={"method": how}, processes=[noisy(rng, 2, 1, day, 5)], **fields)
                for how in (text, "forward")
            ]
            error = m.Failure("odd", f"No {text} here.", f"Try {text} again.", text)
            cases += [*pair, failed(text, error=error)]
            comparisons.append(comparison(*pair, differences=[text]))
        text = " ".join(AWKWARD)
        about = {"name": text, "description": text, "command": text, "provenance": {text: text}}
        runs.append(run(*cases, run_id=f"run-{day}", day=day, comparisons=comparisons, **about))
    return merge(runs, "merged")


def gated():
    """A candidate that is faster, but less exact and over a budget."""
    old, new = case("fp32.pte"), case("int8.pte")
    old.model.bytes, new.model.bytes = 102_300, 23_500
    new.warnings = [m.Notice("outputs-differ", "The two sides give different outputs.")]
    new.budgets = [m.Budget(metric="p99", limit=5, value=6.203, met=False, unit="ms")]
    changes = {
        name: m.MetricChange(
            verdict=verdict,
            ratio=b / a,
            ci=None,
            baseline=a,
            candidate=b,
            unit=unit,
            threshold=0.03,
        )
        for name, verdict, a, b, unit in (
            ("latency", "better", 2.0, 1.23, "ms"),
            ("cold_start", "worse", 1.0, 190.46, "ms"),
            ("cosine", "worse", 1.0, 0.9, "1"),
        )
    }
    gain = comparison(old, new, "faster", 0.615, ci=(0.532, 0.71), metrics=changes)
    return run(old, new, comparisons=[gain])


def troubled():
    """Ten nights on two phones, with a lasting slowdown, and on the last all that can go wrong."""
    rng = random.Random(0)
    runs = [_troubled_night(rng, day) for day in range(1, 11)]
    _, _, small, large = (last := runs[-1]).cases[:4]
    differs = [m.Notice("outputs-differ", "The two sides give different outputs.")]
    last.comparisons = [comparison(large, small, "faster", 0.5, warnings=differs)]
    last.cases[0].warnings = [m.Notice("throttled", "The device was throttled.")]
    last.cases[1].budgets = [m.Budget(metric="p99", limit=33, value=41, met=False, unit="ms")]
    last.cases.append(failed(run_id=last.run_id))
    return merge(runs, "merged")


def _troubled_night(rng, day):
    cases = []
    for device, model in (("R58M123", "Pixel 8"), ("phone", "Galaxy S24")):
        for name, ms in (("net_int8.pte", 15.0), ("net_fp32.pte", 31.0)):
            slowdown = 1.31 if day > 6 and (name, model) == ("net_fp32.pte", "Pixel 8") else 1
            processes = [noisy(rng, ms * slowdown, minute, day, 20) for minute in range(3)]
            if model == "Galaxy S24":
                processes = [replace(one, before=None, after=None) for one in processes]
            one = case(name, device=device, processes=processes, tags={"bits": name[4:8]})
            one.device.facts = {"model": model}
            one.model = replace(one.model, bytes=int(ms * 1e6))
            one.runner = replace(one.runner, build={"commit": f"{zlib.crc32(bytes(day)):08x}" * 5})
            cases.append(one)
    return run(*cases, run_id=f"night-{day}", day=day, command="benchtasks bench 'my net.pte'")
