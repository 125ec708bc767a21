"""A sample that the original cannot answer is named and skipped."""

from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.support import write_model

MODEL = """g (int64[1, 4] ids, float[1, 1, 16] x) => (float[1, 4, 16] embedding) {
    rows = Gather(table, ids)  root = Sqrt(x)  both = Add(rows, root)  embedding = MatMul(both, w)
}"""


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model" / "m.onnx", MODEL, table=normal(9, 16), w=normal(16, 16, seed=1))


def samples(folder, spoiled):
    """A third of the spoiled ones each: an id beyond the table, NaN, and a negative number under the root."""
    ids, x = np.random.default_rng(0).integers(0, 9, (60, 4)), np.abs(normal(60, 1, 16))
    ids[spoiled[0::3], 0], x[spoiled[1::3], 0, 5], x[spoiled[2::3], 0, 5] = 987654, np.nan, -1
    np.savez(path := folder / "private.npz", ids=ids, x=x)
    return path


def test_evaluate_goes_on_and_keeps_the_names_out_of_the_folder(model, tmp_path):
    report = api.compile_model(model, tmp_path / "out", target="cpu", verify="none")
    found = api.evaluate(report.output, samples(tmp_path, [3, 4, 5]))
    assert (found.samples, found.available, found.not_finite) == (57, 60, 0)
    notes = sorted(note for note in found.notes if note.startswith("Skipped private.npz["))
    assert ["does not run" in notes[0], "input x holds NaN" in notes[1], "original's" in notes[2]] == [True] * 3
    stored = (Path(report.output).parent / "report.json").read_text("utf-8")
    assert ("987654" in stored, "npz[" in stored) == (False, False)


def test_quantization_goes_on(model, tmp_path):
    result = api.edit_model(model, tmp_path / "q.onnx", quantize="w8a16", samples=samples(tmp_path, list(range(12))))
    assert result.quantization.samples + result.quantization.held_out == 48
    assert any(note.startswith("Skipped private.npz[") for note in result.notes)


def test_the_cause_is_given_where_all_are_bad(model, tmp_path):
    path = samples(tmp_path, list(range(60)))
    report = api.compile_model(model, tmp_path / "out", target="cpu", verify="none")
    with pytest.raises(api.WorkbenchError, match=r"No sample can be used\. private\.npz\["):
        api.evaluate(report.output, path)
    with pytest.raises(api.WorkbenchError, match=r"No sample can be used\. private\.npz\["):
        api.edit_model(model, tmp_path / "q.onnx", quantize="w8a16", samples=path)
