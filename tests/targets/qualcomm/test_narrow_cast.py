import numpy as np
import pytest

import workbench
from tests.support import fit, run_on_cpu


def reading(dtype):
    body = "planes = Transpose(x) real = Cast<to = 1>(planes) y = Add(real, real)"
    return workbench.parse_model(f"g ({dtype}[4, 16] x) => (float[16, 4] y) {{ {body} }}")


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_the_cast_keeps_every_value(dtype):
    limits, model = np.iinfo(dtype), reading(dtype)
    x = np.linspace(limits.min, limits.max, 64).astype(dtype).reshape(4, 16)
    assert "through int32" in fit(model).applied[0]
    np.testing.assert_array_equal(run_on_cpu(model, {"x": x})["y"], 2.0 * x.T)


@pytest.mark.emulator
def test_pixels_keep_their_values_on_the_npu(tmp_path):
    np.savez(tmp_path / "pixels.npz", x=np.arange(0, 256, 4, dtype=np.uint8).reshape(4, 16))
    report = workbench.compile_model(reading("uint8"), tmp_path, verify="full", inputs=tmp_path / "pixels.npz")
    assert report.placement.operators["Cast"] == {"npu": 1}
    assert report.verification.outputs[0].max_abs_diff < 0.01
