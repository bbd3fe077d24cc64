"""Which files a case needs on its device, known by their hashes."""

from __future__ import annotations

import os
import posixpath

from benchtasks.build.base import Bundle
from benchtasks.cache import digests
from benchtasks.cache.tree import Tree
from benchtasks.devices import probe
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.request import plan
from benchtasks.request.finder import mismatch
from benchtasks.request.plan import Item, Runner
from benchtasks.request.sites import Site
from benchtasks.results.model import FileInfo, Notice, RunnerInfo
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Tool

RUNNER_ROLES = ("runner", "traced")


def identify(item: Item, progress: Progress) -> list[Notice]:
    """Fill in `item.trees` and the hashes in its result. Raises if its runner can't run it."""
    notices = [*item.model.warnings, *tool(item, item.runner).accept(item.model, item.settings)]
    if item.traced and item.traced is not item.runner:
        tool(item, item.traced).accept(item.model, item.settings)
    tensors.check_expected(item.settings.expect, item.model)

    trees = files(item, progress)
    if plan.state(item.model) != item.as_read:
        cause = f"{item.case.name} or one of its inputs changed after the run had read it."
        raise BenchError("model-changed", cause, "Run again.")
    result, own = item.result, bundle(item.runner)
    model = (trees["model"] or [_on_device(item.site, item.case.model.path)])[0]
    if (expected := item.case.model.sha256) and expected != model.sha256:
        raise mismatch(item.case.model.path, item.case.name, expected)
    executable = posixpath.join(own.on_device or "", own.executable)
    runner_tree = (trees["runner"] or [_on_device(item.site, executable)])[0]
    result.model.sha256, result.model.bytes = model.sha256, model.size
    result.runner = RunnerInfo(
        sha256=runner_tree.sha256, name=own.executable, build=item.runner.build.provenance()
    )
    if item.traced and item.traced is not item.runner and trees["traced"]:
        result.runner.build = result.runner.build | {"traced_sha256": trees["traced"][0].sha256}
    given = {
        "inputs": item.settings.inputs,
        "data": item.model.data,
        "expect": item.settings.expect,
    }
    result.files = {
        role: [
            FileInfo(name=file.name, sha256=file.sha256, bytes=file.size, path=file.path)
            for path in paths
            for file in digests.tree({os.path.basename(path): path}, progress).files
        ]
        for role, paths in given.items()
        if paths
    }
    item.trees = trees
    return notices


def files(item: Item, progress: Progress, remember: bool = True) -> dict[str, list[Tree]]:
    """What must be in the store, by role. Without `remember`, nothing is written."""

    def hashed(files: dict[str, str]) -> Tree:
        return digests.tree(files, progress, remember)

    def single(path: str) -> Tree:
        return hashed({os.path.basename(path): path})

    found = {
        role: [runner.bundle.tree] if runner and runner.bundle and runner.bundle.tree.files else []
        for role, runner in zip(RUNNER_ROLES, (item.runner, item.traced), strict=True)
    }
    return found | {
        "model": [hashed(item.model.files)] if item.model.files else [],
        "data": [single(path) for path in item.model.data],
        "inputs": [
            single(tensors.raw_file(tensor, stage=remember)) for tensor in item.model.tensors
        ],
    }


def name(item: Item, role: str, tree: Tree) -> str:
    named = {"model": item.case.name, "runner": "runner", "traced": "traced runner"}
    return named.get(role, tree.files[0].name)


def bundle(runner: Runner) -> Bundle:
    if runner.bundle is None:  # build-runner was left out
        _, building, runner.bundle = runner.build.forecast(False)
        if runner.bundle is None:
            raise BenchError(
                "not-built",
                f"The runner {runner.build.label} isn't built ({building.reason}).",
                "Run build-runner first, or leave out --no-dependencies.",
            )
    return runner.bundle


def tool(item: Item, runner: Runner) -> Tool:
    if runner.tool is None:
        runner.tool = item.runtime.tool(bundle(runner))
    return runner.tool


def trees(item: Item) -> dict[str, Tree]:
    return {tree.key: tree for own in item.trees.values() for tree in own}


def _on_device(site: Site, path: str) -> Tree:
    if (path := path.removeprefix(ON_DEVICE)) not in site.described:
        site.described[path] = probe.describe(site.device, site.facts, path)
    return site.described[path]
