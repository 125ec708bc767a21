"""Small models to edit, and the check that every edit must pass."""

import numpy as np
import onnx

from tests.support import run_on_cpu, write_model
from workbench.api import edit_model

OPSETS = (7, 11, 13, 18, 23)


def model_at(folder, opset, graph, name="model.onnx", **weights):
    version = max(4, onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)]))
    return write_model(folder / name, f'<ir_version: {version}, opset_import: ["": {opset}]> {graph}', **weights)


def passing_on(folder, opset, tensor, more_inputs=""):
    """A model whose output y is its input x."""
    return model_at(folder, opset, f"g ({tensor} x{more_inputs}) => ({tensor} y) {{ y = Identity(x) }}")


def edited(source, **edits):
    """The path of the edited copy, which has passed ONNX's checker with strict shape inference."""
    path = source.with_name("edited.onnx")
    edit_model(source, path, **edits)
    onnx.checker.check_model(path, full_check=True)
    return path


def outputs_after(source, feeds, **edits):
    return run_on_cpu(edited(source, **edits), feeds)


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)
