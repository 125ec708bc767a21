import json

import numpy as np
import pytest

from tests.support import run_on_cpu, write_model
from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.dimensions import list_dimensions, parse_dimension
from workbench.graph.model.loading import load_model
from workbench.graph.transforms.dimensions import fix_dimensions
from workbench.graph.transforms.positions import check_positions

LOOK_UPS = {
    "sliced indices": "i = Slice(counting, zero, length, one)  p = Gather(table, i)",
    "sliced table": "p = Slice(table, zero, length, zero)",
    "range": "n = Squeeze(length)  i = Range(s0, n, s1)  p = Gather(table, i)",
    "range from 2": "n = Squeeze(length)  r = Range(s0, n, s1)  i = Add(r, s2)  p = Gather(table, i)",
    "buckets": "n = Squeeze(length)  r = Range(s0, n, s1)  i = Min(r, s2)  p = Gather(table, i)",
    "real tokens": "c = CumSum(ids, s1)  m = Mul(c, ids)  i = Add(m, s1)  p = Gather(table, i)",
}


def at_length(folder, look_up, length):
    text = f"""g (int64[1, tokens] ids) => (float[1, tokens, 4] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64 s0 = {{0}}, int64 s1 = {{1}}, int64 s2 = {{2}}> {{
        length = Shape<start = 1>(ids)  {LOOK_UPS[look_up]}  w = Gather(words, ids)  y = Add(w, p) }}"""
    tables = {"table": np.ones((40, 4), np.float32), "words": np.ones((9, 4), np.float32)}
    model = load_model(write_model(folder / "model.onnx", text, counting=np.arange(40)[None], **tables))
    fix_dimensions(model, {"tokens": length})
    return model


@pytest.mark.parametrize(
    ("look_up", "most"), [("sliced indices", 40), ("sliced table", 40), ("range", 40), ("range from 2", 38)]
)
def test_a_length_past_the_positions_is_refused_and_the_longest_runs(tmp_path, look_up, most):
    with pytest.raises(
        WorkbenchError, match=f"tokens is {most + 1}, but the model has {most} positions.*tokens={most}"
    ):
        check_positions(at_length(tmp_path, look_up, most + 1), {"tokens": most + 1})
    model = at_length(tmp_path, look_up, most)
    assert check_positions(model, {"tokens": most}) == []
    assert run_on_cpu(model, {"ids": np.ones((1, most), np.int64)})["y"].shape == (1, most, 4)


def test_a_model_that_can_run_past_its_table_is_not_refused(tmp_path):
    assert check_positions(at_length(tmp_path, "buckets", 50), {"tokens": 50}) == []
    [note] = check_positions(at_length(tmp_path, "real tokens", 50), {"tokens": 50})
    assert "38 positions" in note


@pytest.mark.parametrize("size", ["2147483648", "9" * 5000])
def test_a_dimension_past_the_limit_names_it(size):
    with pytest.raises(UsageError, match="limit of 2,147,483,647"):
        parse_dimension(f"n={size}")


@pytest.mark.parametrize(
    ("shape", "proposal"),
    [
        (("batch_size", "encoder_sequence_length", 384), 1500),
        (("batch_size", "encoder_sequence_length / 2", 384), 3000),
        (("batch_size", 80, "encoder_sequence_length"), 3000),
    ],
)
def test_a_speech_decoder_is_offered_the_length_that_its_encoder_gives(tmp_path, shape, proposal):
    (tmp_path / "config.json").write_text(json.dumps({"max_source_positions": 1500}))
    proposals = {each.name: each.proposal for each in list_dimensions([TensorInfo("x", "float32", shape)], tmp_path)}
    assert proposals["encoder_sequence_length"] == proposal
