"""The verbs that every measurement is made of. They take values and return values.

```python
with Engine(request, folder, observer) as engine:
    plan = engine.plan()
    for build in plan.builds:
        engine.configure(build)
        engine.build(build)
    variants = [engine.prepare(case) for case in plan.cases]
    with engine.lease(plan.devices, "an example") as held:
        held.push(variants)
        while due := schedule.next():
            if isinstance(due, Round):
                schedule.observe(held.measure(due))
```
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.build.base import Build, Bundle, Outcome
from benchtasks.devices.base import DeviceSpec
from benchtasks.engine import found, planning, recognising, variants
from benchtasks.engine.folders import CaseFolders
from benchtasks.engine.found import FoundDevice
from benchtasks.engine.observer import Observer
from benchtasks.engine.planning import Plan, PlannedCase
from benchtasks.engine.variants import Runner, Variant
from benchtasks.engine.workbench import Workbench
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress
from benchtasks.request.base import Request
from benchtasks.runtimes import RUNTIMES

if TYPE_CHECKING:  # these load while a device answers its probe
    from benchtasks.engine.held import Held
    from benchtasks.engine.leases import DeviceInUse


class Engine:
    """Works for one request, and keeps its devices connected until it is closed.

    Logs and outputs go under `folder`.
    """

    def __init__(self, request: Request, folder: Path, observer: Observer | None = None) -> None:
        self._request, self._observer = request, observer or Observer()
        self.folders = CaseFolders(folder)
        self._found: list[FoundDevice] = []  # all that need closing
        self._connected: list[FoundDevice] = []
        self._devices: dict[FoundDevice, DeviceInUse] = {}
        self._bundles: dict[str, Bundle] = {}  # these two by the build's key
        self._runners: dict[str, Runner] = {}
        self._bench = Workbench(request, self.folders, self._observer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        for in_use in self._devices.values():
            in_use.keeper.release()
        for device in self._found:
            device.close()

    def connect(self, progress: Progress = SILENT) -> list[FoundDevice]:
        """Find and probe the request's devices, each once. A resumed run gets those it had."""

        @cache
        def attached() -> list[FoundDevice]:
            return self._find(replace(self._request, devices=(DeviceSpec("all"),)), SILENT)

        devices = self._find(self._request, progress)
        if (resumed := self._request.resumed) and not recognising.is_complete(resumed):
            earlier = (case.device for case in resumed.cases)
            devices = recognising.as_before(devices, earlier, attached, progress)
        devices = recognising.each_once(devices, progress)
        for device in devices:
            if device.connection:
                from benchtasks.engine.leases import DeviceInUse

                self._devices[device] = DeviceInUse(
                    device.connection, self._request, self._observer
                )
        self._connected = devices
        return devices

    def plan(
        self,
        progress: Progress = SILENT,
        *,
        comparing: bool = False,
        builds_only: bool = False,
        cases_of: Request | None = None,
        may_export: bool = True,
    ) -> Plan:
        """Work out the cases and builds. With `builds_only`, a target can stand for a device.

        `cases_of` gives other cases than the request's, on the same connected devices. Models
        from git are put in the cache first.
        """
        request = cases_of or self._request

        def find() -> list[FoundDevice]:
            if builds_only and request.target and not request.devices:
                return [found.named(str(request.target), request.target)]
            return self._connected or self.connect(progress)

        if not request.models:
            return planning.without_models(request, find())
        if any(model.is_from_git for model in request.models):
            from benchtasks.engine import from_git

            request = from_git.fetched(request, progress, may_export)
        return planning.resolve(request, comparing, find, progress)

    def configure(self, build: Build, progress: Progress = SILENT) -> Outcome:
        return build.configure(self._request.rebuild, progress)

    def build(self, build: Build, progress: Progress = SILENT) -> tuple[Outcome, Bundle]:
        outcome, self._bundles[build.key] = build.build(self._request.rebuild, progress)
        return outcome, self._bundles[build.key]

    def prepare(self, case: PlannedCase, progress: Progress = SILENT) -> Variant:
        """Check a case against its built runners, and hash its files. It needs no lease."""
        if case.error:
            raise case.error
        runtime = case.case.runtime or ""
        runners = {role: self._runner(build, runtime) for role, build in case.builds.items()}
        return variants.identify(case, runners, self._devices[case.device].files.describe, progress)

    @contextmanager
    def lease(
        self, devices: Iterable[FoundDevice], purpose: str, steady: bool = True, last: bool = True
    ) -> Iterator[Held]:
        """Have the devices to ourselves. A run that has to wait is told the `purpose`.

        With `steady`, they are in the performance mode that the request asks for. The `last`
        lease tidies up, and so does one that is interrupted. Any other lingers for the next.
        """
        from benchtasks.engine.held import Held

        with ExitStack() as stack:
            # Always in one order, so that two runs over the same two devices can't deadlock.
            ordered = sorted(set(devices), key=lambda device: device.id)
            launchers = {
                device: stack.enter_context(self._devices[device].visit(purpose, steady, last))
                for device in ordered
            }
            yield Held(replace(self._bench, launchers=launchers, failed=set()))

    def tidy_up(self, purpose: str) -> bool:
        """Do --cleanup where no last lease has. Returns whether there was any such device."""
        untidy = [device for device in self._devices.values() if device.untidy]
        interrupts.side_by_side(lambda device: device.tidy(purpose), untidy)
        return bool(untidy)

    def stores_in_use(self) -> dict[str, str]:
        """The stores that still hold models or inputs of this run, by device id."""
        return {
            device.id: device.connection.store.root
            for device, state in self._devices.items()
            if device.connection and state.files.left
        }

    def _find(self, request: Request, progress: Progress) -> list[FoundDevice]:
        self._found += (devices := found.find(request, progress, meanwhile=_import_ahead))
        return devices

    def _runner(self, build: Build, runtime: str) -> Runner:
        if build.key not in self._runners:
            bundle = self._bundles.get(build.key) or _built_earlier(build)
            self._runners[build.key] = Runner(build, bundle, RUNTIMES[runtime].tool(bundle))
        return self._runners[build.key]


def _import_ahead() -> None:
    """Import what nearly every run needs after the probe."""
    from benchtasks.build import harness, prebuilt  # noqa: F401
    from benchtasks.engine import held, leases  # noqa: F401
    from benchtasks.runtimes import harness as reading_the_harness  # noqa: F401


def _built_earlier(build: Build) -> Bundle:
    _, building, bundle = build.forecast(False)
    if bundle is None:
        raise BenchError(
            "not-built",
            f"The runner {build.label} isn't built ({building.reason}).",
            "Build it first, or let Nox do so: leave out --no-dependencies.",
        )
    return bundle
