"""A variant: a case whose runner is built, and whose files are known by their hashes."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Mapping

from msgspec import Struct

from benchtasks.build.base import Build, Bundle
from benchtasks.cache import digests
from benchtasks.cache.tree import Tree
from benchtasks.engine.found import Connection
from benchtasks.engine.planning import PlannedCase
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE, split_named
from benchtasks.private import public
from benchtasks.progress import Progress
from benchtasks.request.finder import mismatch
from benchtasks.results.model import FileInfo, Notice, RunnerInfo
from benchtasks.runtimes import assumptions, outputs, sources, tensors
from benchtasks.runtimes.base import Model, Settings, Tool

RUNNER_ROLES = ("runner", "traced")


class Runner(Struct, frozen=True, eq=False):
    """A finished build, and the means to drive its program."""

    build: Build
    bundle: Bundle
    tool: Tool


class Variant(Struct, frozen=True, eq=False, kw_only=True):
    planned: PlannedCase
    model: Model
    runners: dict[str, Runner]  # by role, as `planned.builds`
    trees: dict[str, list[Tree]]  # what must be in the device's store, by role
    model_tree: Tree
    runner_info: RunnerInfo
    files: dict[str, list[FileInfo]]  # its inputs, data and expected outputs
    assumed: dict[str, str]
    warnings: list[Notice]

    @property
    def settings(self) -> Settings:
        return self.planned.case.settings

    @property
    def connection(self) -> Connection:
        assert self.planned.device.connection
        return self.planned.device.connection

    @property
    def needs(self) -> dict[str, Tree]:
        """Its trees, by their keys."""
        return {tree.key: tree for own in self.trees.values() for tree in own}


def identify(
    planned: PlannedCase,
    runners: dict[str, Runner],
    on_device: Callable[[str], Tree],
    progress: Progress,
) -> Variant:
    """Hash the case's files. Raises if a runner can't run it, or if a file isn't what it was.

    `on_device` describes what lies at a path on the case's device.
    """
    assert planned.reading
    case, model, own = planned.case, planned.reading.model, runners["runner"]
    warnings = [*model.warnings, *own.tool.accept(model, case.settings)]
    if (traced := runners.get("traced", own)) is not own:
        traced.tool.accept(model, case.settings)
    if (case.settings.is_sustained or model.samples) and not own.tool.IS_HARNESS:
        what = "several samples" if model.samples else "for a time or at a rate"
        raise BenchError(
            "needs-own-runner",
            f"Only benchtasks' own runner can run {what}, and this is {own.bundle.executable}.",
            "Leave out --upstream-tool or --runner, if the runtime has ours; else leave that out.",
        )
    if model.workload and not own.tool.GENERATES:
        cause = f"{own.bundle.executable} can't run a language model's prefill and decode."
        raise BenchError("needs-own-runner", cause, "Leave out --upstream-tool or --runner.")
    if not model.workload:  # whose tokens were checked with its model
        outputs.check_expected(sources.samples(case.settings), model)

    trees = trees_of(model, {role: runner.bundle for role, runner in runners.items()}, progress)
    if planned.reading.is_outdated():
        cause = f"{case.name} or one of its inputs changed after the run had read it."
        raise BenchError("model-changed", cause, "Run again.")
    model_tree = (trees["model"] or [on_device(case.model.path.removeprefix(ON_DEVICE))])[0]
    if case.model.sha256 not in (None, model_tree.sha256):
        raise mismatch(case.model.path, case.name, case.model.sha256 or "")
    executable = posixpath.join(own.bundle.on_device or "", own.bundle.executable)
    runner_tree = (trees["runner"] or [on_device(executable)])[0]
    built = public(own.build.provenance())
    if traced is not own and trees["traced"]:
        built = built | {"traced_sha256": trees["traced"][0].sha256}
    return Variant(
        planned=planned,
        model=model,
        runners=runners,
        trees=trees,
        model_tree=model_tree,
        runner_info=RunnerInfo(sha256=runner_tree.sha256, name=own.bundle.executable, build=built),
        files=files_of(case.settings, model, progress),
        assumed=assumptions.of(model, own.tool),
        warnings=_one_of_each_code(warnings),
    )


def _one_of_each_code(notices: list[Notice]) -> list[Notice]:
    """Join the messages that share a code, as a case keeps only one warning of each."""
    codes = dict.fromkeys(notice.code for notice in notices)
    return [Notice(code, " ".join(n.message for n in notices if n.code == code)) for code in codes]


def files_of(settings: Settings, model: Model, progress: Progress) -> dict[str, list[FileInfo]]:
    """A case's inputs, data and expected outputs, with their hashes."""
    given = {"inputs": settings.inputs, "data": model.data, "expect": settings.expect}

    def about(text: str) -> FileInfo:
        given_as, path = split_named(text)
        name, tree = os.path.basename(path), sources.content(path, progress)
        return FileInfo(
            name=name, sha256=tree.sha256, bytes=tree.size, path=path, given_as=given_as
        )

    return {role: list(map(about, texts)) for role, texts in given.items() if texts}


def trees_of(
    model: Model, bundles: Mapping[str, Bundle | None], progress: Progress, remember: bool = True
) -> dict[str, list[Tree]]:
    """What must be in the store, by role. Without `remember`, nothing is written."""

    def single(path: str) -> Tree:
        return digests.tree({os.path.basename(path): path}, progress, remember)

    runners = {role: [b.tree] if b and b.tree.files else [] for role, b in bundles.items()}
    inputs = [tensors.raw_file(tensor, stage=remember) for tensor in model.tensors]
    samples = [tensors.samples_file(model.samples.values(), remember)] if model.samples else []
    return runners | {
        "model": [digests.tree(model.files, progress, remember)] if model.files else [],
        "data": [single(path) for path in model.data],
        "inputs": [single(path) for path in inputs if path],
        "samples": [single(path) for path in samples if path],
    }


def tree_name(planned: PlannedCase, role: str, tree: Tree) -> str:
    """What the user calls one of a case's trees."""
    named = {"model": planned.case.name, "runner": "runner", "traced": "traced runner"}
    named["samples"] = "the samples"
    for tensor in planned.reading.model.tensors if planned.reading and role == "inputs" else ():
        if tensors.raw_file(tensor, stage=False) == tree.files[0].path:  # which may be a copy
            file = os.path.basename(tensor.path) or f"ones of {tensor.spec}"
            return f"{file}[{tensor.member}]" if tensor.member else file
    return named.get(role, tree.files[0].name)
