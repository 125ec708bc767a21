"""Run a session whose signature has bfloat16, which numpy lacks. The arrays are float32 on this side."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort

_NAME, _NUMBER = "tensor(bfloat16)", 16


def as_taken(session: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    names = {each.name for each in session.get_inputs() if each.type == _NAME}
    return {name: _narrowed(array) if name in names else array for name, array in feeds.items()}


def runner_of(session: Any) -> Callable[[list[str], dict[str, Any]], list[Any]]:
    """In place of its `run`, for feeds that come from `as_taken`."""
    gives_it = any(each.type == _NAME for each in session.get_outputs())
    return functools.partial(_run_on_values, session) if gives_it else session.run


def _run_on_values(session: Any, outputs: list[str], taken: dict[str, Any]) -> list[Any]:
    values = {
        name: ort.OrtValue.ortvalue_from_numpy(each) if isinstance(each, np.ndarray) else each
        for name, each in taken.items()
    }
    results = session.run_with_ort_values(outputs, values)
    return [_widened(each) if each.data_type() == _NAME else each.numpy() for each in results]


def _narrowed(array: Any) -> Any:
    """Rounded to the nearest, and to the even one of two."""
    bits = np.array(array, np.float32, order="C").view(np.uint32)
    upper = np.array((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, np.uint16)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(upper, _NUMBER)


def _widened(value: Any) -> Any:
    upper = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape()))), np.uint16)
    return (upper.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())
