"""Inputs that no memory holds are refused before a sample is made."""

import numpy as np
import pytest

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.support import write_model

HUGE = 2**31 - 1


@pytest.mark.parametrize("options", [{}, {"quantize": "w8a8"}])
@pytest.mark.parametrize("kind", ["text", "pictures", "arrays"])
def test_a_huge_dimension_is_refused_with_its_remedy(tmp_path, kind, options):
    dims = {"batch_size": HUGE}
    if kind == "text":
        model, samples = text_model(tmp_path)
        dims["sequence_length"] = 512
    elif kind == "pictures":
        model, samples = photo_model(tmp_path)
    else:
        text = "g (float[batch_size, 512] x) => (float[batch_size, 2] y) { y = MatMul(x, w) }"
        model = write_model(tmp_path / "m.onnx", text, w=np.ones((512, 2), "f"))
        np.savez(samples := tmp_path / "s.npz", x=np.ones((20, 512), "f"))
    with pytest.raises(api.WorkbenchError, match=r"(?s)2,?147,?483,?647.*memory.*--dim"):
        api.compile_model(model, tmp_path / "out", target="cpu", samples=samples, dims=dims, **options)
