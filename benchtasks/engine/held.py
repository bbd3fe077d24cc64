"""What can be done on devices while their leases are held: push, check, measure and profile."""

from __future__ import annotations

from collections.abc import Sequence

from benchtasks.engine import checks, disturbance, storing
from benchtasks.engine.checks import Checked
from benchtasks.engine.processes import Launcher, job_for
from benchtasks.engine.rounds import Rounds, disturbance_of
from benchtasks.engine.schedules import Round
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import RUNNER_ROLES, Variant, tree_name
from benchtasks.engine.workbench import Workbench
from benchtasks.progress import Progress
from benchtasks.results.model import Notice, Process, Profile
from benchtasks.runtimes import outputs

# A dump grows with every run, and its means settle long before this.
_MOST_TRACED_ITERATIONS = 100


class Held:
    """Leased devices. A verb on one variant raises its failure; one on several tells the observer.

    Losing a device or its lease always raises.
    """

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._observer, self._folders = bench, bench.observer, bench.folders
        self._rounds = Rounds(bench)

    def batches(self, groups: Sequence[Group]) -> list[list[Group]]:
        """Split the groups into batches that fit in the stores. Push each when its turn comes."""
        stores = [launcher.connection.store for launcher in self._bench.launchers.values()]
        return storing.batches(groups, lambda: min(store.room() for store in stores))

    def push(self, variants: Sequence[Variant]) -> list[Variant]:
        """Have the variants' files on their devices. Returns those whose files are there."""
        for device, launcher in self._bench.launchers.items():
            if own := [variant for variant in variants if variant.planned.device is device]:
                self._push(launcher, own)
        return self._bench.working(variants)

    def check(self, variant: Variant, progress: Progress) -> Checked:
        """Run the variant once, and check its outputs."""
        planned, launcher = variant.planned, self._bench.launcher(variant)
        unfit = launcher.readiness.preflight(variant.settings.cooldown, progress)
        self._observer.warn(planned, unfit)
        folder, job = self._folders.of(planned), job_for(variant, "check", 0, 1)
        with launcher.lease.blamed():
            ran, notices = launcher.execute(
                variant, job, folder / "check.log", progress, "first run"
            )
        self._bench.first_runs[variant] = ran
        given = checks.collect(variant, job, folder)
        checked = checks.apply(variant, ran, given, folder, progress)
        self._observer.warn(planned, [*notices, *map(outputs.non_finite, (given or {}).values())])
        return checked

    def measure(self, due: Round[Variant]) -> dict[Variant, Process] | None:
        """Run one process of each member; those that are compared are sized first.

        A round that was throttled or disturbed is measured again, but never one for its timings.
        None means that the schedule's time ran out before one could be kept.
        """
        return self._rounds.measure(due)

    def profile(self, variant: Variant, progress: Progress) -> Profile:
        """Run the traced runner, again if it is disturbed, and read the operators' times."""
        planned, launcher = variant.planned, self._bench.launcher(variant)
        asked, folder = variant.settings, self._folders.of(planned)
        self._observer.warn(planned, launcher.readiness.settle(asked.cooldown, progress)[1])
        size = self._bench.sizes.get(variant) or asked
        counts = (min(n, _MOST_TRACED_ITERATIONS) for n in (size.warmup, size.iterations))
        job = job_for(variant, "profile", *((0, 1) if variant.model.workload else counts))
        with launcher.lease.blamed():
            for _attempt in range(1 + self._bench.request.remeasure):
                ran, _ = launcher.execute(variant, job, folder / "profile.log", progress, "tracing")
                if not (disturbed := disturbance_of(variant, ran)):
                    break
            else:
                message = f"A traced process was disturbed: {disturbed}. {disturbance.REMEDY}"
                self._observer.warn(planned, [Notice("disturbed", message)])
        return self._folders.locate(variant.runners["traced"].tool.profile(job, folder), folder)

    def _push(self, launcher: Launcher, variants: list[Variant]) -> None:
        device, store, known = launcher.connection.device, launcher.connection.store, launcher.files
        uses = storing.uses(variants)
        wanted = [use.tree for use in uses]
        new = {tree.key for tree in wanted} - known.placed
        known.left |= {use.tree.key: use.tree for use in uses if use.role not in RUNNER_ROLES}
        verify = self._bench.request.verify and bool(new)
        with launcher.readiness.looking_ahead():
            stale = store.survey(wanted, verify, use=bool(new))
        for use in uses:
            tree = use.tree
            if tree.key in stale and use.role not in RUNNER_ROLES:
                self._try_runners(launcher, use.users, variants)
            if not (users := self._bench.working(use.users)):
                continue
            name = f"{tree_name(use.users[0].planned, use.role, tree)} to {device.id}"
            task = self._observer.task(name, device.id, sha256=tree.sha256)
            if tree.key in stale:
                with self._bench.attempt(users, task):
                    (placed,) = store.place([tree], task, keep=wanted, verify=verify)
                    task.finish("ran", stale[tree.key], bytes_pushed=placed.bytes_pushed)
            elif tree.key in new:
                task.finish("cached", "already there")
        known.placed |= new

    def _try_runners(self, launcher: Launcher, users: list[Variant], peers: list[Variant]) -> None:
        """See that the users' runners start. One that doesn't also fails the peers that have it."""
        device, tried = launcher.connection.device, launcher.files.tried
        for variant in users:
            runner = variant.runners["runner"]
            if self._bench.working([variant]) and runner.build.key not in tried:
                task = self._observer.task(f"trying the runner on {device.id}", device.id)
                sharing = [peer for peer in peers if runner in peer.runners.values()]
                with self._bench.attempt(sharing, task):
                    log = self._folders.of(variant.planned) / "trial.log"
                    launcher.trial(variant, log)
                    tried.add(runner.build.key)
