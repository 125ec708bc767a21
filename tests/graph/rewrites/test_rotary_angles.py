import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.graph.rewrites.operators import check_rewrite, graph_of
from tests.support import fit, run_on_cpu

FREQUENCIES = np.array([1, 0.25, 2**-10], np.float32)  # exact in binary, so that float32 products are too


def rotary(ids, ending):
    body = f"""column = Unsqueeze(frequencies, outer) columns = Expand(column, batch)
        row = Unsqueeze(ids, middle) numbers = Cast <to = 1> (row) product = MatMul(columns, numbers)
        angles = Transpose <perm = [0, 2, 1]> (product) twice = Concat <axis = -1> (angles, angles) {ending}"""
    return graph_of(body, {"ids": ids}, frequencies=FREQUENCIES, outer=[0, 2], middle=[1], batch=[len(ids), 1, 1])


@given(st.lists(st.integers(-512, 261_631), min_size=6, max_size=6), st.integers(1, 3), st.sampled_from(["Cos", "Sin"]))
def test_angles_keep_their_meaning_and_stay_small(positions, batch, function):
    feeds = {"ids": np.reshape(positions, (batch, -1))}
    model = rotary(feeds["ids"], f"y = {function}(twice)")
    check_rewrite(model, feeds, gone="MatMul")
    model.graph.outputs.append(model.graph.outputs[0].producer().inputs[0])
    assert np.abs(run_on_cpu(model, feeds)["twice"]).max() < 6.3


@pytest.mark.parametrize("ending", ["y = Identity(twice)", "y = Tanh(twice)"])
def test_a_product_that_is_more_than_an_angle_stays(ending):
    assert not fit(rotary(np.arange(4)[None], ending)).applied
