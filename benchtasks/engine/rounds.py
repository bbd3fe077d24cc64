"""Measuring a round: in turns or a process at a time, and again if the device got in its way."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from benchtasks import units
from benchtasks.devices import conditions
from benchtasks.engine import disturbance, pilots, racing, turns, watching
from benchtasks.engine.processes import job_for
from benchtasks.engine.schedules import Round
from benchtasks.engine.sizing import Size
from benchtasks.engine.variants import Variant
from benchtasks.engine.workbench import Workbench
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.results.model import Process

_PILOTS_SHARE = 0.2  # of --max-time, for all of a group's pilots
_PATIENCE_SHARE = 0.25  # likewise, for one spell of disturbance

Taken = dict[Variant, Process]


class Rounds:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._request, self._observer = bench, bench.request, bench.observer
        self._stays_disturbed = False  # measuring again didn't help, and no round was quiet since

    def measure(self, due: Round[Variant]) -> Taken | None:
        """See `Held.measure`."""
        doing, began = _describe(due), time.monotonic()
        if due.interleaved:
            self._size(due.members)
        first, again, waited_since = due.members[0].planned, 0, time.monotonic()
        retries_left = self._request.remeasure
        while True:
            taken = self._once(due, doing)
            if any(process.sustained for process in taken.values()):  # throttling is its finding
                self._report(taken)
                return taken
            throttled = conditions.throttling(taken.values())
            disturbed = next(filter(None, (one.disturbed for one in taken.values())), None)
            stays_hot = any(self._bench.launcher(variant).readiness.still_hot for variant in taken)
            if throttled and retries_left and not stays_hot:
                retries_left -= 1
                self._report(taken, discarded_since=f"the device throttled: {throttled}")
                self._observer.case_task(first).note(
                    f"{first}: {throttled}; measuring {doing} again"
                )
            elif disturbed and self._is_patient(due, again, time.monotonic() - waited_since):
                again += 1
                self._report(taken, discarded_since=f"a process was disturbed: {disturbed}")
                if due.seconds_left and 0 < due.seconds_left < time.monotonic() - began:
                    return None if len(taken) == len(due.members) else taken
            else:
                self._stays_disturbed = bool(disturbed)
                self._report(taken)
                return taken

    def _is_patient(self, due: Round[Variant], again: int, waited: float) -> bool:
        """Whether to measure a disturbed round again. An open-ended race can sit a spell out."""
        if self._stays_disturbed or not self._request.remeasure:
            return False
        has_time = (due.seconds_left or 0) > 0 and waited < _PATIENCE_SHARE * self._request.max_time
        return has_time or again < self._request.remeasure

    def _size(self, members: Sequence[Variant]) -> None:
        no_turns = None if self._request.turns else "turns were switched off"
        if len({variant.planned.device for variant in members}) > 1:
            no_turns = "the sides are on different devices"
        seconds = _PILOTS_SHARE * self._request.max_time / len(members)
        rounds = self._request.pairs or racing.FEWEST_ROUNDS
        for variant in self._bench.working(members):
            if variant not in self._bench.sizes:
                with self._bench.attempt([variant]):
                    first_run = self._bench.first_runs.get(variant)
                    self._bench.sizes[variant] = pilots.size(
                        variant, first_run, no_turns, seconds, rounds, partial(self._pilot, variant)
                    )
                    continue
                if len(members) == 2:  # the other has nothing left to be compared with
                    return

    def _pilot(self, variant: Variant, iterations: int) -> Process:
        task, launcher = self._observer.case_task(variant.planned), self._bench.launcher(variant)
        unfit = launcher.readiness.preflight(variant.settings.cooldown, task)
        self._observer.warn(variant.planned, unfit)
        log = self._bench.folders.of(variant.planned) / "sizing.log"
        job = job_for(variant, "measure", 0, iterations)
        return launcher.execute(variant, job, log, task, "sizing", with_conditions=False)[0]

    def _once(self, due: Round[Variant], doing: str) -> Taken:
        """A process of each member that works, unless too few are left to be compared."""
        fewest = max(1, 2 - due.sitting_out) if due.interleaved else 1
        taken: Taken = {}
        while len(members := self._bench.working(due.members)) >= fewest:
            sizes = {member: self._size_of(member, due) for member in members}
            no_turns = turns.obstacle(sizes) if due.interleaved else None
            if due.interleaved and not no_turns:
                taken = self._in_turns(sizes, due.index, doing)
            else:
                taken = self._one_by_one(sizes, fewest, doing)
            for variant, process in taken.items():
                process.pair = due.index if due.interleaved else None
                process.no_turns, process.confirms = no_turns, due.confirms
                process.disturbed = disturbance_of(variant, process)
                chosen = variant.planned.case.open_counts if due.interleaved else ()
                counts = {key: getattr(sizes[variant], key) for key in chosen}
                process.effective = counts | process.effective
            if taken:
                break
        return taken

    def _size_of(self, variant: Variant, due: Round[Variant]) -> Size:
        if due.interleaved and variant in self._bench.sizes:
            return self._bench.sizes[variant]
        asked = variant.settings
        return Size(asked.warmup, asked.iterations, no_turns="another variant failed")

    def _one_by_one(self, sizes: Mapping[Variant, Size], fewest: int, doing: str) -> Taken:
        taken: Taken = {}
        for variant, size in sizes.items():
            try:
                with self._bench.attempt([variant]) as task:
                    taken[variant] = self._whole(variant, size, doing, task)
            except BenchError as error:  # the device or its lease is gone
                self._report({variant: Process()} | taken, discarded_since=error.message)
                raise
            if len(self._bench.working(sizes)) < fewest:
                break
        return taken

    def _whole(self, variant: Variant, size: Size, doing: str, task: Progress) -> Process:
        planned, launcher = variant.planned, self._bench.launcher(variant)
        before, unfit = launcher.readiness.settle(variant.settings.cooldown, task)
        self._observer.warn(planned, unfit)
        job = job_for(variant, "measure", size.warmup, size.iterations)
        log = self._bench.folders.next_log(planned)
        process, notices = launcher.execute(variant, job, log, task, doing)
        process.before, process.log = before, self._bench.folders.relative(log)
        watching.date_throttling(process)
        self._observer.warn(planned, notices)
        return process

    def _in_turns(self, sizes: Mapping[Variant, Size], index: int, doing: str) -> Taken:
        """Every member's process, or none if one has failed or turns had to be given up."""
        members = list(sizes)
        taken: Taken = {}
        try:
            with self._bench.attempt(members):
                taken = self._conduct(sizes, index, doing)
        except turns.Refused as refusal:
            self._report({member: Process() for member in members}, discarded_since=str(refusal))
            for member, size in sizes.items():
                self._bench.sizes[member] = replace(size, no_turns=str(refusal))
        except BenchError as error:  # the device or its lease is gone
            self._report({member: Process() for member in members}, discarded_since=error.message)
            raise
        if len(taken) < len(members):
            self._report(taken, discarded_since="another variant of its round failed")
            return {}
        return taken

    def _conduct(self, sizes: Mapping[Variant, Size], index: int, doing: str) -> Taken:
        first = next(iter(sizes))
        launcher, task = self._bench.launcher(first), self._observer.case_task(first.planned)
        before, unfit = launcher.readiness.settle(0, task)
        task.update(doing)
        started = units.now()
        parts = turns.run(
            launcher, sizes, index, self._bench.folders.of(first.planned) / "turns.log"
        )
        sensors = launcher.readiness.sensors
        after = sensors.interpret(launcher.look_back(list(sizes), sensors.script))
        taken: Taken = {}
        for variant, part in parts.items():
            with self._bench.attempt([variant]):
                log = self._bench.folders.next_log(variant.planned)
                process, notices = turns.read(variant, part, log)
                process.before, process.after = before, after
                process.started, process.log = started, self._bench.folders.relative(log)
                self._observer.warn(variant.planned, [*unfit, *notices])
                taken[variant] = process
        return taken

    def _report(self, taken: Taken, discarded_since: str | None = None) -> None:
        for variant, process in taken.items():
            process.reason = discarded_since
            self._observer.measured(variant.planned, process)


def _describe(due: Round[Variant]) -> str:
    what = "process" if not due.interleaved else "pair" if len(due.members) == 2 else "round"
    return f"{what} {due.index + 1}" + (f" of {due.total}" if due.total else "")


def disturbance_of(variant: Variant, process: Process) -> str | None:
    clusters = variant.connection.facts.clusters
    cores = len(process.effective.get("cpus") or ()) or sum(len(one.cpus) for one in clusters)
    accelerator = variant.runners["runner"].tool.accelerator(job_for(variant, "measure", 0, 1))
    is_paced = process.sustained and process.sustained.due  # so it has its own reason to be idle
    return disturbance.evidence(process.usage, cores, on_cpu=not (accelerator or is_paced))
