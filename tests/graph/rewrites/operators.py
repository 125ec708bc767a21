"""Build a graph around one operator, and check that fitting it keeps its results."""

import numpy as np
import onnx
import onnx_ir as ir

from tests.support import fit, run_on_cpu
from workbench.graph.model.naming import name_nodes

MICROSOFT = "com.microsoft"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def graph_of(body, feeds, *, outputs=("y",), opset=17, **weights):
    """A model from statements in ONNX's text syntax. Its inputs have the fixed shapes of `feeds`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "{MICROSOFT}": 1]>'
    proto = onnx.parser.parse_model(f"{header} g () => ({', '.join(outputs)}) {{ {body} }}")
    for name, array in feeds.items():
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        proto.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, array.shape))
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items())
    model = ir.from_proto(proto)
    name_nodes(model)
    return model


def one_node(op, inputs, *, outputs=("y",), opset=17, weights=(), **attributes):
    """The model and its feeds. `inputs` are arrays, or None; those at the places in `weights` become initializers."""
    arrays = {f"in{index}": array for index, array in enumerate(inputs) if array is not None}
    names = [f"in{index}" if array is not None else '""' for index, array in enumerate(inputs)]
    settings = ", ".join(
        f"{name} = {value!r}".replace("'", '"') for name, value in attributes.items() if value is not None
    )
    stored = {f"in{index}": arrays.pop(f"in{index}") for index in weights if f"in{index}" in arrays}
    results = ", ".join(name or '""' for name in outputs)
    call = f"{op} <{settings}>" if settings else op
    statement = f"{results} = {call} ({', '.join(names)})"
    kept = [name for name in outputs if name and not name.startswith("unread")]
    return graph_of(statement, arrays, outputs=kept, opset=opset, **stored), arrays


def operators(model):
    return {node.op_type for node in model.graph.all_nodes()}


def check_rewrite(model, feeds, *, gone, tolerance=1e-4, where=...):
    """Fit the model: the operator `gone` must go, and the outputs must stay, at least `where` they are defined."""
    expected = run_on_cpu(model, feeds)
    result = fit(model)
    assert result.applied and not result.declined
    assert gone not in operators(model)
    actual = run_on_cpu(model, feeds)
    assert list(actual) == list(expected)
    for name in expected:
        assert (actual[name].shape, actual[name].dtype) == (expected[name].shape, expected[name].dtype)
        np.testing.assert_allclose(actual[name][where], expected[name][where], atol=tolerance, rtol=tolerance)
    assert not fit(model).applied
    return result


def check_declined(model, words):
    before = [(node.name, node.op_type) for node in model.graph]
    result = fit(model)
    assert not result.applied
    assert [(node.name, node.op_type) for node in model.graph] == before
    ((name, reason),) = result.declined.items()
    assert name in dict(before)
    assert words in reason
