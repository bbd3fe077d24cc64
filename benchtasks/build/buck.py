"""A runner built by `buck2`, which itself knows what is stale and so is always asked."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchtasks.build import bundle, git, ndk, process, receipts
from benchtasks.build.base import WORKTREE, Bundle, Outcome, RunnerChoice, label
from benchtasks.cache import eviction, locks, records
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.urls import without_credentials

_NOTHING = Outcome("skipped", "buck2 has no configure step")


class BuckBuild:
    """Runs buck2 in `choice.source`, or else where the user typed the command."""

    def __init__(
        self, name: str, options: Sequence[str], variant: str, choice: RunnerChoice, target: Target
    ) -> None:
        self._name = name
        self._choice = choice
        self._target = target
        self._folder = Path(without_credentials(choice.source or choice.invoked_from))
        self._arguments = ["build", *options, name, "--show-output"]
        build = [str(self._folder), self._arguments, target, choice.ref, choice.defines]
        self.key = receipts.key(build, choice)
        self.label = label(
            f"{name} from {self._folder}" if choice.source else name, variant, {}, target
        )

    def provenance(self) -> dict[str, Any]:
        revision = git.describe(self._folder) or {}
        return {
            "origin": "buck",
            "source": str(self._folder),
            "commit": revision.get("commit"),
            "dirty": revision.get("dirty"),
            "target": str(self._target),
            "buck_args": self._arguments,
        }

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        self._check()
        return _NOTHING, Outcome("ran", "only buck2 knows what is stale"), None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        self._check()
        return _NOTHING

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        self._check()
        if self._choice.build_dir:
            progress.note("--build-dir has no effect with --build-tool buck.")
        entry = eviction.entry("buck", self.key)
        with locks.locked(entry, progress, self.label):
            log = entry / "buck.log"
            eviction.remove(log)
            process.run(
                ["buck2", *self._arguments],
                log=log,
                progress=progress,
                what=f"Building {self._name} with buck2",
                code="build-failed",
                hint="Mend the error shown; --buck-target and --buck-mode choose what is built.",
                cwd=self._folder,
            )
            search: list[Path] = []
            if self._target.system == "android":
                with suppress(BenchError):  # Buck brings its own toolchain
                    search = ndk.find(self._choice.ndk).library_dirs(self._target)
            contents = bundle.gather(self._output(log), self._target, search, {}, self._choice)
            staged = bundle.publish(contents, self._target, progress)
            before = records.read(entry / "bundle", str)
            records.write(entry / "bundle", staged.tree.key)
        if before == staged.tree.key:
            return Outcome("cached", "buck2 gave the same runner"), staged
        return Outcome("ran", "buck2 gave a new runner" if before else "first build"), staged

    def _check(self) -> None:
        choice = self._choice
        if choice.defines or choice.ref not in (None, WORKTREE) or git.is_url(choice.source or ""):
            raise BenchError(
                "buck-options",
                "--build-tool buck builds a folder as it is, so it takes no -D, --ref or git URL.",
                "Leave those out, or build with CMake.",
            )
        if not self._folder.is_dir():
            message = f"{self._folder} is not a folder."
            raise BenchError("not-a-checkout", message, "Give --source the checkout's top folder.")
        if not shutil.which("buck2"):
            raise BenchError(
                "program-missing",
                "buck2 is needed for --build-tool buck, but not on PATH.",
                "Install it, or leave out --build-tool to build with CMake.",
            )

    def _output(self, log: Path) -> Path:
        """The built file. The log names it from the project's root, and its target unflavoured."""
        rule = re.split(r"[:/]", self._name.partition("#")[0])[-1]
        pattern = rf"^\S*//\S*:{re.escape(rule)}(?:#\S*)? (.+)$"
        for path in re.findall(pattern, log.read_text(errors="replace"), re.MULTILINE):
            for root in (self._folder, *self._folder.parents):
                if (root / path).is_file():
                    return Path(root, path)
        raise BenchError(
            "buck-no-output",
            f"buck2 succeeded, but named no file for {self._name}.",
            "Give --buck-target a target that makes one executable.",
            f"Full log: {log}",
        )
