"""Whatever a runner cache's index holds, it gives a runner, a miss or a refusal."""

import json
from contextlib import suppress

from benchtasks.build import runner_cache
from benchtasks.build.downloads import Unavailable
from benchtasks.build.runner_cache import Entry, Published, RunnerCache
from benchtasks.cache import digests
from benchtasks.devices.probe import parse_target
from benchtasks.progress import SILENT
from tests.mutations import changed, damaged, trials, works_or_is_refused


def test_an_index_with_any_bytes_or_values(tmp_path, cache_dir):
    (tmp_path / "tool").write_text("#!/bin/sh\n"), (tmp_path / "weights").write_text("1")
    files = digests.tree({name: str(tmp_path / name) for name in ("tool", "weights")}).files
    entry = Entry(
        runtime="executorch",
        target="linux-x86_64",
        sources=["main"],
        description={"backends": "xnnpack"},
        provenance={"commit": "a" * 40},
        executable="tool",
        library_dirs=["."],
        files=[Published(file.name, file.sha256, file.size, True) for file in files],
    )
    runner_cache.publish(folder := tmp_path / "published", entry, files, SILENT)
    data = (index := folder / runner_cache.INDEX).read_bytes()
    [listed] = json.loads(data)["runners"].values()

    for chance in trials(300):
        mutant, what = changed(listed, chance)
        runners = {"": mutant}
        with suppress(UnicodeEncodeError):
            runners = {digests.of(mutant): mutant}  # as a publisher of wrong entries would sign it
        signed = json.dumps({"format": runner_cache.FORMAT, "runners": runners}).encode()
        index.write_bytes(damaged(data, chance) if chance.random() < 0.3 else signed)
        cache = RunnerCache(str(folder))
        with works_or_is_refused(what), suppress(Unavailable, OSError):
            for found in cache.entries if isinstance(cache.entries, list) else ():
                assert cache.with_hash(found.sha256)
                cache.fetch(found, parse_target("linux-x86_64"), SILENT)
        with works_or_is_refused(what):
            runner_cache.publish(folder, entry, files, SILENT)
