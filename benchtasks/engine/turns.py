"""Running a round's processes at once, so that they alternate within milliseconds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import units
from benchtasks.devices.base import Ended
from benchtasks.engine import processes, sizing
from benchtasks.engine.processes import Launcher
from benchtasks.engine.sizing import Size
from benchtasks.engine.variants import Variant
from benchtasks.errors import BenchError, DeviceLost, LeaseLost
from benchtasks.results.model import Notice, Process
from benchtasks.runtimes import conducting
from benchtasks.runtimes.base import Job

_MOST_MEMBERS = 32  # their commands must fit in one
_MEMORY_SHARE = 0.5
_TAIL_LINES, _TAIL_WIDTH = 20, 1000


class Refused(Exception):
    """Taking turns went wrong in a way that can't be put down to one member."""


class Part(Struct, frozen=True):
    """A member's share of a round in which it got to its end, well or not."""

    job: Job
    lines: list[str]
    ended: Ended


def obstacle(sizes: Mapping[Variant, Size]) -> str | None:
    """Why these variants can't take turns with each other, if they can't."""
    if own := next(filter(None, (size.no_turns for size in sizes.values())), None):
        return own
    if not 2 <= len(sizes) <= _MOST_MEMBERS:
        return f"it takes from 2 to {_MOST_MEMBERS} variants"
    if len({variant.settings.timeout for variant in sizes}) > 1:
        return "their timeouts differ"
    peaks = [size.peak_bytes or 0 for size in sizes.values()]
    memory = next(iter(sizes)).connection.facts.memory_bytes
    if not memory or not all(peaks):
        return "it isn't known whether they fit in memory together"
    if sum(peaks) > _MEMORY_SHARE * memory:
        return f"together they take {units.size(sum(peaks))} of {units.size(memory)} of memory"
    return None


def run(
    launcher: Launcher, sizes: Mapping[Variant, Size], seed: int, log: Path
) -> dict[Variant, Part]:
    """Run a process of each variant. If one fails, the others are killed and have no part."""
    count = sizing.turns(list(sizes.values()))
    jobs = {
        variant: replace(
            processes.job_for(variant, "measure", size.warmup, size.iterations),
            turns=count,
            lead_in=sizing.lead_in(size),
        )
        for variant, size in sizes.items()
    }
    members = [_member(variant, job) for variant, job in jobs.items()]
    first, splitter = next(iter(jobs)), conducting.Splitter(len(jobs))
    timeout = first.settings.timeout
    try:
        with launcher.lease.blamed():
            whole = launcher.launch(
                conducting.command(members, seed),
                library_dirs=members[0].library_dirs,
                cores=None,
                timeout=timeout and timeout * len(jobs),
                iterations=sum(job.warmup + job.iterations for job in jobs.values()),
                log=log,
                on_line=splitter.line,
            )
    except (DeviceLost, LeaseLost):
        raise
    except BenchError as error:
        raise Refused(f"a round in turns failed ({error.code})") from error
    statuses = [said.status for said in splitter.members]
    if whole.status != 0 or (None in statuses and not any(statuses)):
        raise Refused(f"the conductor of a round failed with status {whole.status}")
    log.unlink()  # each member's lines go to a log of its own
    return {
        variant: Part(job, said.lines, _ended(whole, said.status, said.cpus, said.lines))
        for (variant, job), said in zip(jobs.items(), splitter.members, strict=True)
        if said.status is not None
    }


def read(variant: Variant, part: Part, log: Path) -> tuple[Process, list[Notice]]:
    """A member's measurement. Raises its diagnosis, unless the company may have been the cause."""
    log.write_text("".join(f"{line}\n" for line in part.lines))
    reader = variant.runners["runner"].tool.reader(part.job)
    for line in part.lines:
        reader.line("stdout", line)
    try:
        process, notices = processes.measurement(variant, reader, part.ended, log)
    except BenchError as error:
        if error.code == "out-of-memory":
            raise Refused("together they ran out of memory") from error
        raise
    process.turns = part.job.turns
    return process, notices


def _member(variant: Variant, job: Job) -> conducting.Member:
    runner = variant.runners["runner"]
    libraries = processes.library_dirs(variant, runner)
    return conducting.Member(runner.tool.command(job), libraries, variant.planned.cores or ())


def _ended(whole: Ended, status: int, cpus: tuple[int, ...], lines: Sequence[str]) -> Ended:
    tail = "\n".join(line[-_TAIL_WIDTH:] for line in lines[-_TAIL_LINES:])
    return replace(whole, status=status, tail=tail, cpus=cpus or None)
