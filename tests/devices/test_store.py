import os
import random

import pytest
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.devices import transfer
from benchtasks.devices.kept_shell import KeptShell
from benchtasks.devices.store import Store
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress
from tests.devices.bench import ODD_NAME


def capped(bench, cap, root=None):
    return Store(bench.device, bench.facts, root, cap)


def counting_scripts(bench, monkeypatch):
    """Each is a round trip, to a new shell or to the kept one."""
    scripts, start, output = [], bench.device.start, KeptShell.output

    def kept(shell, text, timeout):
        scripts.append(text)
        return output(shell, text, timeout)

    monkeypatch.setattr(bench.device, "start", lambda text: scripts.append(text) or start(text))
    monkeypatch.setattr(KeptShell, "output", kept)
    return scripts


def test_a_tree_is_pushed_once_under_its_own_names(bench, monkeypatch):
    files = {ODD_NAME: b"odd", "lib/-n": b"", "@seal x\n@stat": b"more"}
    tree = bench.tree(files, executable=True)
    assert bench.store.survey([tree]) == {tree.key: "not on the device"}
    assert not bench.host(bench.store.root).exists()

    first, again = bench.store.place([tree, tree], SILENT)
    assert (first.bytes_pushed, again.bytes_pushed) == (7, 0)
    for name, data in files.items():
        assert (bench.host(first.folder) / name).read_bytes() == data
        assert os.access(bench.host(first.folder) / name, os.X_OK)

    scripts = counting_scripts(bench, monkeypatch)
    assert bench.store.place([tree], SILENT) == [again]
    assert len(scripts) == 1


def rewrite_keeping_size_and_mtime(folder):
    before = (folder / "a").stat()
    (folder / "a").write_bytes(b"ONE")
    os.utime(folder / "a", ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damage_on_the_device_is_named_and_repaired(bench):
    tree = bench.tree({"a": b"one", "b": b"two"})
    folder = bench.host(bench.store.place([tree], SILENT)[0].folder)
    (seal,) = folder.parent.glob("*.seal")
    for damage, reason in [
        (lambda: rewrite_keeping_size_and_mtime(folder), "a file changed on the device"),
        ((folder / "a").unlink, "a file was deleted on the device"),
        ((folder / ".libc.so").touch, "a file was added on the device"),
        (lambda: seal.write_bytes(b"\xff\0junk"), "its record on the device is missing"),
    ]:
        damage()
        (placed,) = bench.store.place([tree], SILENT)
        assert (placed.reason, placed.bytes_pushed) == (reason, 6)
        assert {p.name: p.read_bytes() for p in folder.iterdir()} == {"a": b"one", "b": b"two"}


def test_a_check_passes_over_added_files_in_one_trip_and_refuses_damage(bench, monkeypatch):
    tree = bench.tree({"a": b"one", ODD_NAME: b"odd", "lib/-n": b"", "@seal x\n@stat": b"more"})
    folder = bench.host(bench.store.place([tree], SILENT)[0].folder)
    (folder / "a.cache").touch()
    scripts = counting_scripts(bench, monkeypatch)
    assert (bench.store.check([tree, tree], "echo first"), len(scripts)) == ("first\n", 1)
    for damage in (lambda: rewrite_keeping_size_and_mtime(folder), (folder / "a").unlink):
        damage()
        with pytest.raises(BenchError, match=r"store-changed.* a changed"):
            bench.store.check([tree])


def test_one_damaged_seal_costs_only_its_own_entry(bench):
    trees = [bench.tree({"m": bytes([n])}) for n in range(3)]
    bench.store.place(trees, SILENT)
    (seal,) = bench.host(bench.store.root).glob(f"bt-{trees[1].key[:32]}.*")
    seal.write_bytes(b"junk without a newline")
    assert list(bench.store.survey(trees)) == [trees[1].key]


def test_verify_finds_what_stat_cannot(bench, monkeypatch):
    tree = bench.tree({"a": b"one"})
    monkeypatch.setattr(
        bench.store, "_stat", bench.store._stat.replace("%y %z", "").replace("%Fm %Fc", "")
    )
    rewrite_keeping_size_and_mtime(bench.host(bench.store.place([tree], SILENT)[0].folder))
    assert bench.store.survey([tree]) == {}
    (placed,) = bench.store.place([tree], SILENT, verify=True)
    assert placed.reason == "its hash on the device is wrong"
    assert bench.store.survey([tree], verify=True) == {}


@pytest.mark.parametrize("size", [10, 2 * transfer.STRIDE + 1])
def test_bytes_that_differ_from_their_hash_are_never_published(bench, size):
    tree = bench.tree({"m": bytes(size)})
    lying = replace(tree, files=(replace(tree.files[0], sha256="0" * 64),))
    with pytest.raises(BenchError, match="push-corrupt"):
        bench.store.place([lying], SILENT)
    assert list(bench.host(bench.store.root).iterdir()) == []


def test_a_large_file_is_hashed_as_it_lands_and_not_again(bench, monkeypatch):
    data = random.Random(0).randbytes(3 * transfer.STRIDE + 5)
    scripts = counting_scripts(bench, monkeypatch)
    (placed,) = bench.store.place([bench.tree({ODD_NAME: data})], SILENT)
    assert (bench.host(placed.folder) / ODD_NAME).read_bytes() == data
    assert sum("sha256sum" in script or "shasum" in script for script in scripts) == 1


def test_an_interrupted_push_leaves_nothing(bench):
    class Stop(Progress):
        def update(self, *_):
            raise interrupts.Interrupted(2)

    with pytest.raises(interrupts.Interrupted):
        bench.store.place([bench.tree({"m": bytes(2 * transfer.STRIDE)})], Stop())
    assert list(bench.host(bench.store.root).iterdir()) == []


def test_the_least_recently_used_goes_first_but_never_one_in_use(bench):
    store = capped(bench, 350)
    a, b, c, d, e = trees = [bench.tree({"m": bytes([n]) * 100}) for n in range(5)]
    store.place([a, b, c], SILENT)
    store.place([a], SILENT)
    store.place([d], SILENT)
    assert set(store.survey(trees)) == {b.key, e.key}
    store.place([e], SILENT, keep=[c])
    assert set(store.survey(trees)) == {a.key, b.key}
    assert store.room() == 350


def test_another_runs_entries_count_towards_the_cap(bench):
    ours, theirs = capped(bench, 250), capped(bench, 250)
    a, b, c = trees = [bench.tree({"m": bytes([n]) * 100}) for n in range(3)]
    ours.place([a], SILENT)
    theirs.place([b], SILENT)
    ours.place([c], SILENT)
    assert set(ours.survey(trees)) == {a.key}


def test_one_entry_above_the_cap_is_still_placed(bench):
    store = capped(bench, 50)
    small, large = bench.tree({"m": bytes(10)}), bench.tree({"m": bytes(100)})
    store.place([small], SILENT)
    store.place([large], SILENT)
    assert set(store.survey([small, large])) == {small.key}


def test_free_space_is_checked_before_anything_is_pushed_or_evicted(phone):
    store = capped(phone, None, "/data/small/store")
    assert store.room() == 1 << 20
    old, new, huge = (phone.tree({"m": bytes(size)}) for size in (600_000, 600_001, 2_000_000))
    store.place([old], SILENT)
    with pytest.raises(BenchError, match=r"device-full.*room for 1\.0 MB.*2\.0 MB"):
        store.place([huge], SILENT)
    assert store.survey([old]) == {}
    store.place([new], SILENT)
    assert set(store.survey([old, new])) == {old.key}


def test_a_folder_that_cannot_be_written_says_why(phone):
    with pytest.raises(BenchError, match=r"push-failed.*Read-only file system"):
        capped(phone, None, "/system/store").place([phone.tree({"m": b"x"})], SILENT)


@pytest.mark.parametrize("root", ["relative", "~/store", "/data/a:b"])
def test_a_root_that_could_not_work_is_refused(phone, root):
    with pytest.raises(BenchError, match="bad-push-dir"):
        capped(phone, None, root)


def test_only_our_own_names_are_ever_deleted(bench):
    store = capped(bench, 1, f"{bench.store.root}/it's *mine*")
    root = bench.host(store.root)
    theirs = ["model.pte", "bt-notes", "scratch/x", "bt-" + "0" * 32 + ".txt", "a\nb"]
    for name in theirs:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")
    one, two = bench.tree({"m": b"1"}), bench.tree({"m": b"22"})
    store.place([one], SILENT)
    (root / "benchtasks-scratch").symlink_to("scratch")
    store.place([two], SILENT)
    store.tidy()
    assert store.clear() == 2
    left = [str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()]
    assert sorted(left) == sorted(theirs)


def test_what_killed_runs_left_is_removed(bench):
    tree = bench.tree({"m": b"x"})
    bench.store.place([tree], SILENT)
    root = bench.host(bench.store.root)
    before = set(root.iterdir())
    for name in ("benchtasks-incoming", "benchtasks-scratch", "bt-" + "0" * 32):
        (root / name).mkdir()
        (root / name / "half").touch()
    (root / f"bt-{'1' * 32}.5.seal").touch()
    bench.store.tidy()
    assert set(root.iterdir()) == before
    bench.store.remove([tree])
    assert list(root.iterdir()) == []


def test_thousands_of_entries_take_one_round_trip(bench, monkeypatch):
    real = bench.tree({"m": b"x"})
    bench.store.place([real], SILENT)
    others = [replace(real, files=(replace(real.files[0], name=str(n)),)) for n in range(2000)]
    root = bench.host(bench.store.root)
    for tree in others:
        (root / f"bt-{tree.key[:32]}").mkdir()
        (root / f"bt-{tree.key[:32]}.1.seal").touch()
    scripts = counting_scripts(bench, monkeypatch)
    assert set(bench.store.survey([*others, real])) == {tree.key for tree in others}
    assert len(scripts) == 1
    assert bench.store.clear() == 2001
    assert list(root.iterdir()) == []


def test_collect_moves_the_working_folders_files_here(bench, tmp_path):
    scratch = bench.host(bench.store.scratch)
    (scratch / "sub").mkdir(parents=True)
    (scratch / "sub" / ODD_NAME).write_bytes(b"out")
    bench.store.collect(tmp_path / "case", bench.store.check([], bench.store.listing))
    assert (tmp_path / "case/sub" / ODD_NAME).read_bytes() == b"out"
    bench.store.tidy()
    assert not scratch.exists()
    with pytest.raises(BenchError) as raised:
        bench.store.collect(tmp_path / "case", bench.store.check([], bench.store.listing))
    assert raised.value.code == "pull-failed"


def test_a_working_folder_that_takes_no_more_files_is_not_called_full(bench, tmp_path):
    scratch = bench.host(bench.store.scratch)
    (scratch / "benchtasks-room").mkdir(parents=True)
    (scratch / "out").write_bytes(b"out")
    bench.store.collect(tmp_path / "case", bench.store.check([], bench.store.listing))
    assert (tmp_path / "case/out").read_bytes() == b"out"


def test_the_store_is_read_again_after_the_cable_was_out(phone):
    tree = phone.tree({"m": b"x"})
    phone.store.place([tree], SILENT)
    phone.rig.unplug()
    phone.rig.replug()
    assert phone.store.survey([tree]) == {}
