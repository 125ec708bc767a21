"""We remove only what we wrote, and saving over an input keeps a backup."""

import os
import shutil
import threading

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench
from tests.models import contents, dense
from tests.support import DECODERS, run_on_cpu, write_model
from tests.support import workbench as command
from workbench.jobs.job import Job
from workbench.records.request.request import Request
from workbench.worker.pool import WorkerPool

CPU = {"target": "cpu", "verify": "none"}
FEEDS = {"x": np.ones((1, 64), np.float32)}


@pytest.fixture(scope="module")
def pool():
    with WorkerPool() as pool:
        yield pool


def failing(source, out):
    """A request whose output fails verification: no two runs of its model agree."""
    write_model(source, "g (float[1, 64] x) => (float[1, 64] y) { r = RandomNormalLike(x) y = Mul(r, r) }")
    return Request.of(source=str(source), output=str(out), name="m", target="cpu", verify="full")


@pytest.mark.parametrize("report", [None, "{}", '{"source": "my notes", "target": "cpu"}'])
def test_a_folder_that_is_not_an_output_is_never_replaced(tmp_path, report):
    dense(tmp_path / "phi" / "model.onnx")
    dense(theirs := tmp_path / "phi-cpu" / "model.onnx")
    if report:
        theirs.with_name("report.json").write_text(report)
    before = contents(tmp_path)
    for flags in ([], ["--overwrite"]):
        result = command("compile", "phi", "-o", ".", "--target", "cpu", *flags, cwd=tmp_path)
        assert (result.returncode, contents(tmp_path)) == (1, before)
        assert "--overwrite" not in result.stderr


def test_replacing_an_output_removes_its_own_files_and_no_others(tmp_path, out):
    source = dense(tmp_path / "m.onnx")
    workbench.compile_model(source, out, weights="external", **CPU)
    (script := out / "m-cpu" / "tools" / "serve.py").parent.mkdir()
    script.write_text("mine")
    (out / "m-cpu" / "m_ctx.onnx").write_text("edited by hand")
    report = workbench.compile_model(source, out, overwrite=True, **CPU)
    assert script.read_text() == "mine"
    assert not (out / "m-cpu" / "m_ctx.onnx.data").exists()
    assert (out / "m-cpu" / "m_ctx.yours.onnx").read_text() == "edited by hand"
    assert any("m_ctx.yours.onnx" in note for note in report.notes)
    assert not {"tools/serve.py", "m_ctx.yours.onnx"} & {file.name for file in report.files}
    np.testing.assert_allclose(run_on_cpu(report.output, FEEDS)["y"], run_on_cpu(source, FEEDS)["y"], atol=1e-6)


def test_notes_in_a_failed_output_survive_the_next_failure(tmp_path, out, pool):
    request = failing(tmp_path / "m.onnx", out)
    assert Job(request, id).run(pool).kept
    (notes := out / "m-cpu.failed" / "notes.txt").write_text("mine")
    assert Job(request, id).run(pool).kept == str(notes.parent)
    assert notes.read_text() == "mine"


def test_the_data_of_a_model_in_memory_survives_at_the_destination(tmp_path, out):
    workbench.compile_model(dense(tmp_path / "model.onnx"), out, name="model", **CPU)
    source = dense(out / "model-cpu" / "mine.onnx", data_file="mine.data")
    before = source.with_suffix(".data").read_bytes()
    workbench.compile_model(source.read_bytes(), out, data_folder=source.parent, overwrite=True, **CPU)
    assert source.with_suffix(".data").read_bytes() == before


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path, out):
    report = workbench.compile_model(source := dense(tmp_path / "m.onnx"), out, **CPU)
    shutil.copy(report.output, outside := out / "copy.onnx")
    record = out / "m-cpu" / "report.json"
    record.write_text(record.read_text().replace('"name": "m_ctx.onnx"', '"name": "../copy.onnx"'))
    workbench.compile_model(source, out, overwrite=True, force=True, **CPU)
    assert outside.exists()


PLACES = ["", "m-cpu", "m-cpu/usage", "m-cpu/a/b", "m-cpu.failed", "m-cpu.old", ".staging-mine", ".staging-0123abcd"]
NAMES = ["notes.txt", "README.md", "m_ctx.onnx.data", "m_ctx.yours.onnx", "run.py", ".hidden", "é 模.bin"]


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(
            st.sets(st.tuples(st.sampled_from(PLACES), st.sampled_from(NAMES)), min_size=2, max_size=8),
            st.sampled_from(["succeeds", "fails", "fails early", "compile", "publish"]),
        ),
        min_size=2,
        max_size=4,
    )
)
def test_foreign_files_outlive_any_jobs(tmp_path_factory, pool, rounds):
    root = tmp_path_factory.mktemp("scattered")
    out, bad = root / "out", failing(root / "bad.onnx", root / "out").replace(overwrite=True)
    good = bad.replace(source=str(dense(root / "m.onnx")), verify="none", weights="external", force=True)
    assert Job(good, id).run(pool).status == "done"
    theirs = {}
    for files, course in rounds:
        for place, name in sorted(files):
            if (path := out / place / name) not in theirs.values():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content := os.urandom(8))
                theirs[content] = path
        request = {"fails": bad, "fails early": good.replace(source=str(root / "absent.onnx"))}.get(course, good)
        cancel = threading.Event()

        def listen(event, cancel=cancel, stage=course):
            if getattr(event, "stage", None) == stage:
                cancel.set()

        status = Job(request, listen, cancelled=cancel).run(pool).status
        assert status == {"succeeds": "done", "fails": "failed", "fails early": "failed"}.get(course, "cancelled")
        found = {content: out / name for name, content in contents(out).items()}
        for content, path in theirs.items():
            # Only a file whose name the output needs may move, and only within its folder.
            assert found[content] == path or (path.name, found[content].parent) == ("m_ctx.onnx.data", path.parent)
            theirs[content] = found[content]


def test_saving_over_the_source_keeps_a_backup_that_loads(tmp_path):
    source = dense(tmp_path / "a.onnx", data_file="a.onnx.data")
    before, expected = contents(tmp_path), run_on_cpu(source, FEEDS)["y"]
    result = workbench.edit_model(source, source, post=["argmax"])
    backup = tmp_path / "a.backup-1"
    assert contents(backup) == before
    assert str(backup) in " ".join(result.notes)
    np.testing.assert_array_equal(run_on_cpu(backup / "a.onnx", FEEDS)["y"], expected)
    assert list(run_on_cpu(source, FEEDS).values()) == [expected.argmax()]
    workbench.edit_model(source, source, dims={"batch": 1})
    assert contents(backup) == before
    assert (tmp_path / "a.backup-2" / "a.onnx").exists()


def test_saving_over_a_joined_model_or_a_folders_decoder_keeps_a_backup(tmp_path):
    head = write_model(tmp_path / "head.onnx", "g (float[batch, 64] y) => (float[batch, 64] z) { z = Neg(y) }")
    before = head.read_bytes()
    result = command("edit", dense(tmp_path / "a.onnx"), "-o", head, "--post", head)
    assert ((tmp_path / "head.backup-1" / "head.onnx").read_bytes(), "backup-1" in result.stdout) == (before, True)

    chat = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    workbench.edit_model(chat, chat / "model.onnx", exclude_kv_cache=True)
    backup = contents(chat / "model.backup-1")
    assert backup.items() <= contents(DECODERS / "llama-gqa").items()
    assert any("past" in value.name for value in onnx.load(chat / "model.backup-1" / "model.onnx").graph.input)


def test_a_source_finds_its_own_folder_and_replacing_anothers_is_said(tmp_path, out):
    tiny, base, large = (dense(tmp_path / size / "encoder.onnx") for size in ("tiny", "base", "large"))
    assert command("compile", tiny, base, "-o", out, "--target", "cpu", "--verify", "none").returncode == 0
    before = contents(out / "encoder-cpu")
    again = workbench.compile_model(base, out, overwrite=True, post=["softmax"], **CPU)
    assert (again.output, contents(out / "encoder-cpu")) == (str(out / "encoder-2-cpu" / "encoder_ctx.onnx"), before)
    other = workbench.compile_model(large, out, overwrite=True, **CPU)
    assert other.output == str(out / "encoder-cpu" / "encoder_ctx.onnx")
    assert any(str(tiny) in note for note in other.notes)


@pytest.mark.parametrize("fault", ["cancel", "raise"])
def test_a_stream_that_ends_early_leaves_nothing_and_can_be_repeated(tmp_path, fault):
    big = np.ones((256, 256), np.float32)
    text = "g (float[1, 256] x) => (float[1, 256] y) { a = MatMul(x, w) y = MatMul(a, v) }"
    source, cancel, calls = write_model(tmp_path / "m.onnx", text, w=big, v=big * 2), threading.Event(), []
    options = {"place_initializer": lambda each: "w.data" if each.name == "w" else None, **CPU}

    def write(chunk):
        calls.append(chunk)
        if fault == "raise":
            raise ConnectionError
        cancel.set()

    with pytest.raises(ConnectionError if fault == "raise" else workbench.Cancelled):
        workbench.compile_to_stream(source, write, weights_folder=tmp_path / "a" / "b", cancel=cancel, **options)
    assert (len(calls), os.listdir(tmp_path)) == (1, ["m.onnx"])
    model, _ = workbench.compile_to_bytes(source, weights_folder=tmp_path / "a" / "b", **options)
    (path := tmp_path / "a" / "b" / "m.onnx").write_bytes(model)
    assert run_on_cpu(path, {"x": big[:1]})["y"][0, 0] == 2 * 256 * 256
