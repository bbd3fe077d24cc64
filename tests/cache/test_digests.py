import hashlib
import os
import time

import pytest

from benchtasks.cache import digests, eviction, records


@pytest.fixture
def reads(cache_dir, monkeypatch):
    """The files that were actually read."""
    seen, real = [], digests._read
    monkeypatch.setattr(
        digests, "_read", lambda path, *rest: seen.append(path) or real(path, *rest)
    )
    return seen


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "=1+1 <b>'x\";\né.pte"
    path.write_bytes(b"one")
    return path


def digest(path, **options):
    return digests.tree({"model": str(path)}, **options).sha256


def test_a_settled_file_is_read_once(model, reads, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_NS", 0)
    assert digest(model) == digest(model) == hashlib.sha256(b"one").hexdigest()
    assert len(reads) == 1


def test_a_young_file_is_read_every_time(model, reads, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_NS", 3600 * 10**9)
    digest(model), digest(model)
    assert len(reads) == 2


def test_a_sealed_file_needs_no_settling(model, reads):
    digests.seal(model)
    digest(model), digest(model)
    assert len(reads) == 1
    model.write_bytes(b"two")
    assert digest(model) == hashlib.sha256(b"two").hexdigest()


def test_a_backdated_edit_of_the_same_size_is_seen(model, reads, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_NS", 0)
    before, first = model.stat(), digest(model)
    while model.stat().st_ctime_ns == before.st_ctime_ns:
        time.sleep(0.001)
        model.write_bytes(b"two")
        os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digest(model) != first


def test_without_remembering_nothing_is_written(model, cache_dir):
    digests.seal(model)
    digest(model, remember=False)
    assert not list(cache_dir.iterdir())


def test_a_cache_that_cannot_be_written_only_costs_time(model, monkeypatch):
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(model / "below-a-file"))
    digests.seal(model)
    assert digest(model) == hashlib.sha256(b"one").hexdigest()


def test_a_memo_with_one_wrong_digit_is_not_believed(model, cache_dir):
    digests.seal(model)
    right = digest(model)
    (memo,) = (eviction.home() / eviction.MEMOS).iterdir()
    memo.write_text(memo.read_text().replace(right, "0" + right[1:]))
    assert digest(model) == right


def test_a_pipe_is_refused_rather_than_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        digest(tmp_path / "pipe")


def test_a_listing_follows_links_but_not_in_circles(tmp_path):
    (tmp_path / "top/a").mkdir(parents=True)
    (tmp_path / "top/a/file").touch()
    (tmp_path / "top/a/up").symlink_to("..")
    (tmp_path / "top/b").symlink_to("a")
    (tmp_path / "top/dangling").symlink_to("nowhere")
    assert sorted(digests.listing(tmp_path / "top")) == ["a/file", "b/file"]


def test_a_record_is_whole_or_absent(tmp_path):
    path = tmp_path / "new/record"
    assert records.read(path, list[int]) is None
    records.write(path, [1, 22])
    assert records.read(path, list[int]) == [1, 22]
    assert records.read(path, str) is None
    whole = path.read_bytes()
    for end in range(len(whole)):
        path.write_bytes(whole[:end])
        assert records.read(path, list[int]) is None
