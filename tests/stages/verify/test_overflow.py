import numpy as np
import pytest

from tests.support import write_model
from workbench.graph.model.loading import load_model
from workbench.graph.transforms.shapes import infer_shapes
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import open_context
from workbench.stages.prepare import Fitting
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.probing import Prober
from workbench.stages.verify.ranges import out_of_range, range_faults
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS

GRAPH = """
g (float[2] x, float[2] mask) => (float[2] y) {
    [masking] masked = Mul(mask, lowest)
    [square] squared = Mul(x, x)
    [root] length = Sqrt(squared)
    [late] y = Add(length, masked)
}"""


@pytest.mark.parametrize(
    ("x", "words"), [(255, None), (400, "overflows: its result"), (-9e4, "its input x"), (1e-2, None)]
)
def test_the_first_value_past_the_range_is_named_but_not_a_mask(tmp_path, x, words):
    model = load_model(write_model(tmp_path / "m.onnx", GRAPH, lowest=np.array(np.finfo(np.float32).min)))
    infer_shapes(model)
    feeds = {"x": np.array([x, 1], np.float32), "mask": np.array([0, 1], np.float32)}
    with open_context() as context:
        activations = Activations(context, model, feeds)
        unit = CompileUnit("m.onnx", model, Fitting({}), TargetChoice(TARGETS["cpu"]))
        faults = range_faults(
            Prober(context, unit, activations), activations, out_of_range(activations, lambda _: False)
        )
    assert [fault.user_name for fault in faults] == ["square"] * bool(words)
    assert all(words in fault.problem for fault in faults)
