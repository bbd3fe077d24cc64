"""Reading the harness's records, and the diagnoses that all runners share."""

import json

import pytest

from benchtasks.devices.base import Ended
from benchtasks.runtimes import failures
from benchtasks.runtimes.harness import Harness
from tests.runtimes.executorch.jobs import make_job, refused, replay, spawn


def record(event, **fields):
    return json.dumps({"event": event, **fields}, separators=(",", ":"))


def complete(elapsed_ns=None):
    return [
        record("started", harness="benchtasks-harness/1"),
        record("loaded", ns=5_000_000),
        record("progress", done=2),
        record("warmup", ns=[3_000_000]),
        record("samples", ns=[1_000_000]),
        record("samples", ns=[2_000_000]),
        record("done", effective={"threads": 2}, peak_rss_bytes=None, elapsed_ns=elapsed_ns),
    ]


def read(lines, status=0):
    text = "\n".join(lines)
    job = make_job("add", warmup=1, iterations=2)
    return replay(Harness(), job, text, Ended(status=status, tail=text), "stdout")[0]


def test_records_are_found_among_a_runtimes_own_output():
    process = read(["{", '{"event":"other"}', *(f"unfinished \udcff{line}" for line in complete())])
    assert (process.load_ms, process.warmup_ms, process.samples_ms) == (5, [3], [1, 2])
    assert (process.peak_rss_bytes, process.throughput_fps) == (None, None)


def test_overlapping_requests_give_a_throughput():
    assert read(complete(elapsed_ns=2_000_000)).throughput_fps == pytest.approx(1000)


def test_progress_is_told():
    reader = Harness().reader(make_job("add", warmup=1, iterations=2))
    told = [reader.line("stdout", line) for line in complete()]
    assert [done for done in told if done is not None] == [0, 2, 3]


@pytest.mark.parametrize("index", [3, 4, 5, 6])
def test_half_a_record_gives_no_number(index):
    lines = complete()
    lines[index] = lines[index][:-3]
    with refused("incomplete-run"):
        read(lines)


def test_a_kill_after_the_last_record_gives_no_number():
    with refused("out-of-memory", "probably"):
        read(complete(), status=137)


def test_an_adapters_failure_keeps_its_code():
    with refused("bad-input", "input 0 is short."):
        read([record("error", code="bad-input", message="input 0\nis short.")], status=1)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("kill -KILL $$", "out-of-memory"),
        ("ulimit -c 0; kill -SEGV $$", "runner-crashed"),
        ("ulimit -c 0; kill -ILL $$", "illegal-instruction"),
        ("ulimit -c 0; kill -ABRT $$", "silent-abort"),
        ("ulimit -c 0; echo assertion failed; kill -ABRT $$", "runner-failed"),
        ("./absent", "runner-not-found"),
        ("echo >plain; ./plain", "not-executable"),
        (r"printf '\177ELF\2\1\1\0\0\0\0(' >alien; chmod +x alien; ./alien", "wrong-cpu"),
        ("exit 0", "incomplete-run"),
        ("exit 3", "runner-failed"),
    ],
)
def test_how_a_real_process_ended_is_diagnosed(tmp_path, script, code):
    ended, text = spawn(["sh", "-c", script], tmp_path)
    error = failures.diagnose(ended)
    assert (error.code, error.detail) == (code, text)


@pytest.mark.parametrize(
    ("status", "tail", "code", "word"),
    [
        (1, 'CANNOT LINK: library "libc++_shared.so" not found', "missing-library", "libc++_sh"),
        (134, "dyld[7]: Library not loaded: @rpath/a.dylib", "missing-library", "a.dylib"),
        (1, "libc.so.6: version `GLIBC_2.38' not found", "incompatible-library", "GLIBC_2.38"),
        (1, 'CANNOT LINK: cannot locate symbol "getrandom"', "incompatible-library", "getrandom"),
        (1, "sh: ./runner: not executable: 64-bit ELF file", "wrong-cpu", "another CPU"),
        (134, "throwing an instance of 'std::bad_alloc'", "out-of-memory", "memory"),
        (134, "Aborted (core dumped)\n", "silent-abort", "logging"),
        (1, "write: No space left on device", "device-full", "room"),
    ],
)
def test_other_systems_words_are_understood(status, tail, code, word):
    with refused(code, word):
        raise failures.diagnose(Ended(status=status, tail=tail))
