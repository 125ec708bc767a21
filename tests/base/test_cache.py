"""The cache's folder: its bound, damage, and processes that share it or are killed."""

import os
import random
import subprocess
import sys
import tempfile

import pytest

import workbench as api
from tests.permissions import denied, needs_permissions
from tests.processes import wait_for
from tests.support import workbench
from workbench.base.cache import Cache, cache_folder
from workbench.base.files import bytes_in
from workbench.base.settings import home
from workbench.stages.context import open_context

MIB = 2**20
CHURN = """
import pathlib, sys, tempfile
from workbench.base.cache import Cache
scratch = pathlib.Path(sys.argv[1])
for turn in range(int(sys.argv[2])):
    key, folder = str(turn % 7), pathlib.Path(tempfile.mkdtemp(dir=scratch))
    content = key.encode() * 300_000
    if record := Cache().restore(key, folder, bool):
        assert (record, (folder / "file").read_bytes()) == (key.encode(), content)
    else:
        assert not list(folder.iterdir())
        (folder / "file").write_bytes(content)
        Cache().keep(key, key.encode(), {"file": folder / "file"}, bool)
    (folder / "file").unlink()
"""
HOLD_SAMPLES = """
import time
from workbench.stages.context import open_context
with open_context() as context:
    (context.scratch / "in0.npy").write_bytes(b"sample")
    print("held", flush=True)
    time.sleep(200)
"""


def keep(tmp_path, key, size=1000, cache=None):
    (file := tmp_path / "made").write_bytes(random.Random(key).randbytes(size))
    (cache or Cache()).keep(key, b"record", {"deep/é.bin": file}, bool)


def names():
    return {path.name for path in cache_folder().iterdir()}


def churn(tmp_path, turns):
    return subprocess.Popen([sys.executable, "-c", CHURN, tmp_path, str(turns)])


def test_the_least_recently_used_goes_first(tmp_path):
    api.set_cache_limit(1 / 1024)
    for age, key in enumerate("abc"):
        keep(tmp_path, key, 300_000)
        os.utime(cache_folder() / key, (age, age))
    assert Cache().restore("a", None, bool) == b"record"
    keep(tmp_path, "d", 300_000)
    assert names() == {"a", "c", "d"}


def test_a_job_that_is_larger_than_the_cache_keeps_its_start(tmp_path):
    api.set_cache_limit(1 / 1024)
    job = Cache()
    for key in "abcde":
        keep(tmp_path, key, 300_000, job)
    keep(tmp_path, "too large", 2 * MIB)
    assert names() == {"a", "b", "c"}


def test_a_lower_limit_takes_effect_at_once(tmp_path):
    keep(tmp_path, "a")
    assert "of 2.0 GiB at most" in workbench("cache", "--limit", 2).stdout
    assert "The cache is off" in workbench("cache", "--limit", 0).stdout
    assert (names(), api.cache_status().limit_bytes) == (set(), 0)


@pytest.mark.parametrize("gib", [-1, float("nan"), 1e30])
def test_an_impossible_limit_is_refused(gib):
    with pytest.raises(api.WorkbenchError, match="cannot hold"):
        api.set_cache_limit(gib)


def test_a_damaged_entry_gives_its_true_content_or_nothing(tmp_path):
    keep(tmp_path, "a", 50)
    whole, entry = (cache_folder() / "a").read_bytes(), cache_folder() / "a"
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(len(whole))]
    for number, damaged in enumerate([whole, *flipped, *(whole[:at] for at in range(0, len(whole), 9))]):
        entry.write_bytes(damaged)
        record = Cache().restore("a", folder := tmp_path / str(number), bool)
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        right = b"record", {"deep/é.bin": (tmp_path / "made").read_bytes()}
        assert (record, files) in ([right, (None, {})] if number else [right])


@pytest.mark.windows
def test_two_processes_share_a_cache_that_is_too_small(tmp_path):
    api.set_cache_limit(1 / 1024)
    both = [churn(tmp_path, 150) for _ in range(2)]
    assert [each.wait(200) for each in both] == [0, 0]
    Cache().trim()
    assert 0 < bytes_in(cache_folder()) <= MIB


def test_a_killed_process_leaves_no_wrong_entry_and_clearing_takes_the_rest(tmp_path):
    api.set_cache_limit(1 / 1024)
    for _ in range(3):
        with churn(tmp_path, 10**6) as process:
            before = set(cache_folder().glob("*.partial"))
            wait_for(lambda: set(cache_folder().glob("*.partial")) - before)  # noqa: B023
            process.kill()
    assert churn(tmp_path, 14).wait(200) == 0
    assert api.clear_cache() > 0
    assert not names()


@pytest.mark.skipif(sys.platform == "win32", reason="A link needs a privilege there.")
def test_a_cache_that_links_to_another_disk_is_cleared_and_spares_other_files(tmp_path):
    (elsewhere := tmp_path / "disk").mkdir()
    (elsewhere / "thesis.txt").write_text("mine")
    home().mkdir(parents=True, exist_ok=True)
    cache_folder().symlink_to(elsewhere)
    keep(tmp_path, "a")
    assert api.clear_cache() > 1000
    api.set_cache_limit(0)
    assert names() == {"thesis.txt"}


@needs_permissions
def test_a_cache_that_cannot_be_cleared_says_so(tmp_path):
    keep(tmp_path, "a")
    with denied(cache_folder(), mode=0o500):
        keep(tmp_path, "b")
        assert Cache().restore("a", None, bool) == b"record"
        with pytest.raises(api.WorkbenchError, match="Cannot clear"):
            api.clear_cache()


def test_clearing_takes_the_chunks_that_earlier_versions_kept():
    (chunk := home() / "chunks" / "job" / "texts").mkdir(parents=True)
    (chunk / "chunk.json").write_text("a prompt")
    assert api.clear_cache() == 8
    assert not (home() / "chunks").exists()


@pytest.mark.windows
def test_clearing_takes_the_scratch_space_of_killed_work_and_spares_that_of_running_work(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    with subprocess.Popen([sys.executable, "-c", HOLD_SAMPLES], stdout=subprocess.PIPE) as killed:
        assert killed.stdout.read(4) == b"held"
        killed.kill()
    with open_context() as running:
        (running.scratch / "mine.npy").touch()
        assert api.clear_cache() == len(b"sample")
        assert [path.name for path in temporary.rglob("*.npy")] == ["mine.npy"]
    assert not list(temporary.iterdir())
