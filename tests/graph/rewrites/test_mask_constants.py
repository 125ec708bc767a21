import numpy as np
import pytest

from tests.graph.rewrites.operators import check_rewrite, graph_of, normal
from tests.support import fit
from workbench.graph.transforms.values import small_constant

FEEDS = {"scores": 10 * normal(2, 4), "mask": np.array([[1, 1, 0, 0], [0, 1, 1, 1]], np.float32)}
PENALTIES = [
    "hidden = Sub(one, mask) penalty = Mul(hidden, lowest)",
    "seen = Cast <to = 9> (mask) penalty = Where(seen, one, lowest)",
]


def masked(penalty, ending, lowest):
    body = f"{penalty} masked = Add(scores, penalty) {ending}"
    return graph_of(body, FEEDS, one=np.float32(1), lowest=np.float32(lowest))


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("lowest", [np.finfo(np.float32).min, -1e9, -65504])
def test_two_masks_add_up_within_half_precision(penalty, lowest):
    model = masked(penalty, "y = Softmax(masked)", lowest)
    check_rewrite(model, FEEDS, gone=None, tolerance=1e-7)
    constants = [small_constant(value) for node in model.graph for value in node.inputs]
    assert 2 * min(constant.min() for constant in constants if constant is not None) > np.finfo(np.float16).min


@pytest.mark.parametrize("ending", ["y = Identity(masked)", "y = LogSoftmax(masked)"])
def test_a_constant_whose_value_shows_in_an_output_stays(ending):
    assert not any("Mask constant" in line for line in fit(masked(PENALTIES[0], ending, -1e9)).applied)


def test_a_query_with_no_key_still_gets_no_weight():
    ending = "weights = Softmax <axis = -1> (masked) lost = IsNaN(weights) y = Where(lost, one, weights)"
    feeds = FEEDS | {"mask": np.array([[0, 0, 0, 0], [0, 1, 1, 1]], np.float32)}
    check_rewrite(masked(PENALTIES[1], ending, -np.inf), feeds, gone="IsNaN", tolerance=1e-7)
