import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, one_node, operators
from tests.support import fit
from workbench.graph.transforms.shapes import infer_shapes

flags, epsilons, opsets = st.booleans(), st.sampled_from([None, 1e-5, 0.3]), st.sampled_from([11, 14, 21])


@given(st.integers(1, 3), flags, flags, flags, flags, epsilons, opsets, st.sampled_from([(3, 8), (1, 3, 8), None]))
def test_skip_norm(batch, simplified, beta, bias, with_sum, epsilon, opset, skip_shape):
    op = "SkipSimplifiedLayerNormalization" if simplified else "SkipLayerNormalization"
    inputs = [normal(batch, 3, 8), normal(*skip_shape or (batch, 3, 8), seed=1), normal(8)]
    if not simplified:
        inputs.append(normal(8, seed=1) if beta else None)
    if bias:
        inputs.append(normal(8, seed=2))
    outputs = ("y", "", "", "sum") if with_sum else ("y",)
    case = one_node(f"com.microsoft.{op}", inputs, outputs=outputs, opset=opset, weights=(2, 3, 4), epsilon=epsilon)
    check_rewrite(*case, gone=op)


def test_a_skip_norm_whose_statistics_are_read_stays():
    inputs = [normal(1, 3, 8), normal(1, 3, 8), normal(8)]
    check_declined(one_node("com.microsoft.SkipLayerNormalization", inputs, outputs=("y", "mean"))[0], "output 1")


@given(st.integers(1, 3), flags, flags, flags, flags, epsilons, opsets)
def test_embedding_with_its_norm(batch, segments, masked, positions, with_sum, epsilon, opset):
    ids = np.random.default_rng(0).integers(0, 6, (batch, 5), np.int32)
    inputs = [ids, ids % 2 if segments else None, normal(6, 8), normal(7, 8), normal(2, 8) if segments else None]
    inputs += [normal(8), normal(8, seed=1), (np.arange(5) <= ids[:, :1]).astype(np.int32) if masked else None]
    inputs += [ids[:, ::-1].copy()] * positions
    outputs = ("y", "lengths", "sum")[: 2 + with_sum]
    op = "EmbedLayerNormalization"
    case = one_node(f"com.microsoft.{op}", inputs, outputs=outputs, opset=opset, weights=range(2, 7), epsilon=epsilon)
    check_rewrite(*case, gone=op)


def written_out(square, division, axis=-1):
    return f"""{square} mean = ReduceMean <axes = [{axis}]> (square) total = Add(mean, epsilon) root = Sqrt(total)
        {division} y = Mul(weight, normal)"""


SQUARES = ["square = Pow(x, two)", "square = Mul(x, x)", "same = Cast <to = 1> (x) square = Pow(same, two)"]
DIVISIONS = [
    "normal = Div(x, root)",
    "inverse = Reciprocal(root) normal = Mul(x, inverse)",
    "inverse = Div(one, root) normal = Mul(inverse, x)",
]


def norm_graph(body, x, epsilon=1e-6):
    numbers = {"one": np.float32(1), "two": np.float32(2), "epsilon": np.float32(epsilon)}
    return graph_of(body, {"x": x}, weight=normal(8), **numbers), {"x": x}


@given(st.sampled_from(SQUARES), st.sampled_from(DIVISIONS), st.sampled_from([1e-6, 0.3]), st.integers(1, 3))
def test_written_out_rms_norm(square, division, epsilon, batch):
    check_rewrite(*norm_graph(written_out(square, division), normal(batch, 3, 8), epsilon), gone="ReduceMean")


def test_a_mean_over_another_axis_is_no_rms_norm():
    model, _ = norm_graph(written_out(SQUARES[0], DIVISIONS[0], axis=1), normal(1, 3, 8))
    assert not fit(model).applied


@given(st.lists(st.integers(2, 3), min_size=2, max_size=3), st.sampled_from(["SimplifiedLayer", "RMS"]), epsilons)
def test_rms_norms_get_their_rows_along_one_axis(sizes, kind, epsilon):
    op = f"{kind}Normalization"
    model, feeds = one_node(op, [normal(*sizes, 8), normal(8)], weights=[1], opset=23, epsilon=epsilon)
    check_rewrite(model, feeds, gone=None)
    infer_shapes(model)
    assert [node.inputs[0].shape for node in model.graph if node.op_type == op] == [[1, np.prod(sizes), 8]]


@pytest.mark.parametrize("shape", [(5, 8), (1, 5, 8)])
def test_rows_along_one_axis_need_nothing(shape):
    model, _ = one_node("SimplifiedLayerNormalization", [normal(*shape), normal(8)], weights=[1])
    assert not fit(model).applied
    assert operators(model) == {"SimplifiedLayerNormalization"}
