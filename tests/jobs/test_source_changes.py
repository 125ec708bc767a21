"""A result says when the content of its source has changed, and only then."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import workbench
from tests import support
from tests.models import dense
from workbench.jobs.outputs import open_output
from workbench.records.report.figures import figures, summary, tone
from workbench.records.report.page import render_page
from workbench.records.report.verdict import verdict

CHANGED = "The source has changed"


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def change_a_weight(path):
    """Neither the size nor the time gives it away."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 8 * 4] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def changed(folder):
    return [Path(path).name for path in workbench.read_report(folder).changed_sources]


@pytest.fixture
def source(tmp_path):
    return dense(tmp_path / "models" / "m.onnx", data_file="m.data")


@pytest.fixture
def folder(source, out):
    return Path(workbench.compile_model(source, out, target="cpu").output).parent


def test_other_weights_are_told_wherever_the_result_is_shown(source, folder, tmp_path):
    assert tone(open_output(folder).report) == "good"
    change_a_weight(source.with_name("m.data"))
    report = open_output(folder).report
    assert (tone(report), "good" in {figure.tone for figure in figures(report)}) == ("warning", False)
    np.savez(sample := tmp_path / "x.npz", x=np.ones((1, 64), np.float32))
    texts = {
        "verdict": verdict(report),
        "list": summary(report),
        "page": render_page(report),
        "compare": support.workbench("compare", folder).stdout,
        "inspect": support.workbench("inspect", folder).stderr,
        "try": " ".join(workbench.try_model(folder, file=sample).notes),
        "evaluate": " ".join(workbench.evaluate(folder, sample).notes),
        "check": " ".join(workbench.check_output(folder).notes),
    }
    assert [name for name, text in texts.items() if CHANGED not in text] == []
    assert changed(folder) == ["m.data"]
    assert workbench.compare_outputs(folder)[0].changed_sources == report.changed_sources
    assert not workbench.compile_model(source, folder.parent, target="cpu", overwrite=True).up_to_date
    assert changed(folder) == []


def test_inspect_says_that_the_source_of_an_output_has_changed(source, folder):
    assert CHANGED not in support.workbench("inspect", folder).stderr
    change_a_weight(source.with_name("m.data"))
    done = support.workbench("inspect", folder / "m_ctx.onnx", "--json")
    assert (done.returncode, done.stderr.count(CHANGED)) == (0, 1)
    assert json.loads(done.stdout)["nodes"] > 0


def test_the_change_is_not_stored_and_ends_when_the_weights_are_back(source, folder):
    change_a_weight(source.with_name("m.data"))
    workbench.check_output(folder)
    change_a_weight(source.with_name("m.data"))
    assert changed(folder) == []
    assert CHANGED not in (folder / "report.html").read_text("utf-8") + (folder / "report.json").read_text("utf-8")


def test_a_touched_source_a_moved_output_and_a_source_that_is_gone_are_no_change(source, folder, tmp_path):
    for path in source.parent.iterdir():
        touch(path)
    moved = shutil.move(folder, tmp_path / "elsewhere")
    assert tone(open_output(moved).report) == "good"
    shutil.rmtree(source.parent)
    assert tone(open_output(moved).report) == "good"


def test_samples_and_a_neighbouring_config_are_not_the_source(source, out):
    np.savez(samples := source.with_name("samples.npz"), x=np.ones((1, 64), np.float32))
    source.with_name("config.json").write_text('{"port": 1}')
    report = workbench.compile_model(source, out, target="cpu", samples=samples)
    assert sorted(Path(file.path).name for file in report.sources) == ["m.data", "m.onnx"]


def test_each_file_of_a_folder_that_went_into_the_result_counts(tmp_path, out):
    chat = shutil.copytree(support.DECODERS / "llama-gqa", tmp_path / "chat")
    folder = workbench.compile_model(chat, out, target="cpu", verify="none").output
    (chat / "notes.txt").write_text("Written afterwards")
    assert changed(folder) == []
    for name in ("model.onnx.data", "genai_config.json"):
        change_a_weight(chat / name)
    (chat / "tokenizer.json").unlink()
    assert sorted(changed(folder)) == ["genai_config.json", "model.onnx.data", "tokenizer.json"]


def test_a_report_without_digests_goes_by_the_sizes_of_what_is_no_sample(source, folder):
    (samples := source.with_name("samples.npz")).write_bytes(b"longer than it was")
    stored = json.loads((folder / "report.json").read_text("utf-8"))
    del stored["sources"]
    stored["request"]["samples"] = str(samples)
    stored["provenance"]["files"][str(samples)] = [1, 1]
    (folder / "report.json").write_text(json.dumps(stored))
    touch(source)
    assert changed(folder) == []
    source.with_name("m.data").write_bytes(b"shorter")
    assert changed(folder) == ["m.data"]


@pytest.mark.skipif(not hasattr(psutil.Process(), "io_counters"), reason="this system does not count reads")
def test_large_weights_are_not_read_again_while_they_are_untouched(source, out):
    size = 64 * 2**20
    os.truncate(source.with_name("m.data"), size)
    folder = Path(workbench.compile_model(source, out, target="cpu", verify="none").output).parent
    program = """if True:
        import psutil, sys
        from workbench import read_report
        def bytes_read():
            counters = psutil.Process().io_counters()
            return getattr(counters, "read_chars", counters.read_bytes)
        before = bytes_read()
        assert not read_report(sys.argv[1]).changed_sources
        print(bytes_read() - before)"""
    touch(source.with_name("m.data"))
    first, second = (int(subprocess.check_output([sys.executable, "-c", program, folder])) for _ in range(2))
    assert second < size / 8 < size <= first
