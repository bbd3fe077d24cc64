"""push: put bundles, models and inputs in each device's store."""

from __future__ import annotations

from collections.abc import Sequence

from benchtasks.cache.tree import Tree
from benchtasks.request.plan import Item
from benchtasks.request.sites import Site
from benchtasks.results.model import CaseResult, Notice
from benchtasks.steps.on_device import content, leasing, processes
from benchtasks.steps.run import Run

Group = tuple[Item, ...]  # cases that must be on the device together


def perform(run: Run) -> None:
    def work(items: list[Item]) -> None:
        first, *later = batches(run, items) or [[]]
        place(run, [item for group in first for item in group])
        for item in (item for batch in later for group in batch for item in group):
            run.case_task(item).finish("skipped", "the store is full; pushed when its turn comes")

    leasing.on_each_device(run, ready(run), work)


def ready(run: Run) -> list[Item]:
    """The unfinished cases, with their files hashed. Done before a lease is held for them."""
    for item in run.pending():
        if not item.trees:
            with run.attempt(task := run.case_task(item), [item]):
                earlier = _hashes(item.result)  # those of a resumed case's processes
                notices = content.identify(item, task)
                if _hashes(item.result) != earlier:
                    run.set_aside(item, "the model, its inputs or the runner changed since")
                    if any(earlier):
                        message = (
                            "The model, its inputs or the runner changed before the run was "
                            "resumed. Cases that had finished by then measured the old ones."
                        )
                        notices.append(Notice("changed-since", message))
                run.warn(item, notices)
                run.recorder.case(item.result)
    return run.pending()


def batches(run: Run, items: Sequence[Item]) -> list[list[Group]]:
    """Split the cases, in order, into runs of them whose files fit in the store together."""
    together = {item: pair for pair in run.plan.comparisons for item in pair}
    wanted = set(items)
    groups = list(
        dict.fromkeys(
            tuple(i for i in together.get(item, (item,)) if i in wanted) for item in items
        )
    )
    needs = [{k: t for item in group for k, t in content.trees(item).items()} for group in groups]
    if all(need.keys() == needs[0].keys() for need in needs):
        return [groups] if groups else []
    room = min(site.store.room() for site in {item.site for item in items})
    result: list[list[Group]] = []
    held: set[str] = set()
    used = 0
    for group, need in zip(groups, needs, strict=True):
        more = sum(tree.size for key, tree in need.items() if key not in held)
        if not result or (more and used + more > room):
            result.append([])
            held, used, more = set(), 0, sum(tree.size for tree in need.values())
        result[-1].append(group)
        held |= need.keys()
        used += more
    return result


def place(run: Run, items: Sequence[Item]) -> None:
    """Have these cases' files on their devices. Later steps mention only what they push."""
    for site in dict.fromkeys(item.site for item in items):
        users: dict[str, tuple[str, Tree, list[Item]]] = {}
        for item in items:
            for role, trees in item.trees.items() if item.site is site else ():
                for tree in trees:
                    users.setdefault(tree.key, (role, tree, []))[2].append(item)
        # Runners go first, to be tried before a large model is sent after them.
        ordered = sorted(users.values(), key=lambda use: use[0] not in content.RUNNER_ROLES)
        _place(run, site, ordered)


def _place(run: Run, site: Site, uses: list[tuple[str, Tree, list[Item]]]) -> None:
    wanted = [tree for _, tree, _ in uses]
    site.left |= {tree.key: tree for role, tree, _ in uses if role not in content.RUNNER_ROLES}
    verify = run.request.verify and not site.verified.issuperset(tree.key for tree in wanted)
    stale = site.store.survey(wanted, verify, use=run.step.name == "push")
    site.folders = {tree.key: site.store.folder(tree) for tree in wanted}
    for role, tree, users in uses:
        if tree.key in stale and role not in content.RUNNER_ROLES:
            _try_runners(run, site, users)
        if all(item.result.status == "failed" for item in users):
            continue
        name = content.name(users[0], role, tree)
        task = run.step.task(f"{name} to {site.id}", site.id, device=site.id, sha256=tree.sha256)
        if tree.key in stale:
            with run.attempt(task, users):
                (placed,) = site.store.place([tree], task, keep=wanted, verify=verify)
                task.finish("ran", stale[tree.key], bytes_pushed=placed.bytes_pushed)
        elif run.step.name == "push":
            task.finish("cached", "already there")
    site.verified.update(tree.key for tree in wanted)


def _try_runners(run: Run, site: Site, users: list[Item]) -> None:
    for item in users:
        if item.result.status != "failed" and item.runner.build.key not in site.tried:
            site.tried.add(item.runner.build.key)
            task = run.step.task(f"trying the runner on {site.id}", site.id, device=site.id)
            with run.attempt(task, [other for other in item.runner.items if other.site is site]):
                processes.trial(run, item)


def _hashes(result: CaseResult) -> list[str | None]:
    files = [file.sha256 for role in ("inputs", "data") for file in result.files.get(role, ())]
    return [result.model.sha256, result.runner.sha256, *files]
