"""Working on devices: side by side, each under its lease, and tidying up afterwards."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchtasks import interrupts
from benchtasks.devices import lease, performance
from benchtasks.errors import BenchError, explain
from benchtasks.request.plan import Item
from benchtasks.request.sites import Site, side_by_side
from benchtasks.results.model import Notice
from benchtasks.steps.output.tasks import Speaker
from benchtasks.steps.run import Run

_LEASE_ATTEMPTS = 3


def on_each_device(run: Run, items: Sequence[Item], work: Callable[[list[Item]], None]) -> None:
    """Call `work` with each device's share of the items."""
    shares: dict[Site, list[Item]] = {}
    for item in items:
        shares.setdefault(item.site, []).append(item)
    side_by_side(lambda share: leased(run, share, work), shares.values())


def leased(run: Run, items: list[Item], work: Callable[[list[Item]], None]) -> None:
    """Call `work` under the items' devices' leases. It goes on where it was if one is lost."""
    # Always in one order, so that two runs over the same two devices can't deadlock.
    sites = sorted({item.site for item in items}, key=lambda site: site.id)
    for attempts_left in reversed(range(_LEASE_ATTEMPTS)):
        try:
            with ExitStack() as stack:
                for site in sites:
                    stack.enter_context(_visit(run, site))
                work([item for item in items if item.result.status != "failed"])
            return
        except (BenchError, OSError) as raised:
            error = explain(raised)
            if error.code == "lease-lost" and attempts_left:
                Speaker(run.log).note(f"{error.message} Taking it again.")
                continue
            # What was finished stays so; a profile is work on a finished case.
            profiling = run.step.name == "etdump-inspect"
            unfinished = [
                item
                for item in items
                if item.result.status == "pending" or (profiling and not item.result.profile)
            ]
            name = " and ".join(site.id for site in sites)
            run.fail(run.step.task(name, sites[0].id, device=sites[0].id), unfinished, error)
            return


def tidy_up(run: Run) -> bool:
    """For the devices that a run's last step didn't reach. Whether there were any."""

    def tidy(site: Site) -> None:
        try:
            with interrupts.shielded(), _hold(run, site):
                _tidy(run, site)
        except (BenchError, OSError) as error:
            _not_tidied(run, site, explain(error))

    untidy = [site for site in run.plan.sites if site.left and run.request.cleanup]
    side_by_side(tidy, untidy)
    return bool(untidy)


@contextmanager
def _visit(run: Run, site: Site) -> Iterator[None]:
    with _hold(run, site):
        ending = run.at_last_step
        try:
            if run.step.name == "push":
                yield
            else:
                with _performance_mode(run, site):
                    yield
        except interrupts.Interrupted:
            ending = True
            raise
        finally:
            if ending:
                with interrupts.shielded():
                    _tidy(run, site)


@contextmanager
def _hold(run: Run, site: Site) -> Iterator[None]:
    name = holder(f"run {run.result.run_id} ({run.step.name})")
    speaker = Speaker(run.log, site.id)
    try:
        with lease.hold(site.device, site.facts, name, speaker, performance.MARKER) as site.held:
            yield
    finally:
        run.log.progress(site.id, None)


@contextmanager
def _performance_mode(run: Run, site: Site) -> Iterator[None]:
    notices: list[Notice] = []
    enable = run.request.fixed_performance
    try:
        with performance.fixed(site.device, site.facts, enable, marked=site.held.found) as notices:
            site.mode_notices = list(notices)
            yield
    finally:
        run.warn_all(notice for notice in notices if notice not in site.mode_notices)


def _tidy(run: Run, site: Site) -> None:
    try:
        site.held.check()  # without the lease, the scratch folder is another run's
        site.store.tidy()
        if run.request.cleanup and site.left:
            site.store.remove(list(site.left.values()))
            site.left.clear()
    except BenchError as error:
        if error.code != "lease-lost":
            _not_tidied(run, site, error)


def _not_tidied(run: Run, site: Site, error: BenchError) -> None:
    if run.request.cleanup and site.left:
        message = (
            f"This run's files may still be on {site.id}: {error.message} "
            f"The clean session with --device {site.id} removes them."
        )
        run.warn_all([Notice("cleanup-failed", message)])
        site.left.clear()


def holder(doing: str) -> str:
    """What a waiting run is told about this one."""
    user = os.environ.get("USER") or f"uid {os.getuid()}"
    return f"{doing} of {user}@{socket.gethostname()}, pid {os.getpid()}"
