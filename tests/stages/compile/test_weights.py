"""Where initializers go, and a caller's own functions. The cpu target keeps them all in the output."""

import numpy as np
import onnx
import pytest

import workbench as api
from tests.models import dense
from tests.support import run_on_cpu

FEEDS = {"x": np.ones((1, 64), np.float32)}
CPU = {"target": "cpu", "verify": "none"}


class Mine(Exception):
    pass


@pytest.fixture
def source(tmp_path):
    return dense(tmp_path / "source" / "m.onnx", data_file="w.bin")


def places(path, key="location"):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: next((entry.value for entry in t.external_data if entry.key == key), None) for t in tensors}


def assert_same_numbers(output, source):
    np.testing.assert_allclose(run_on_cpu(output, FEEDS)["y"], run_on_cpu(source, FEEDS)["y"], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "large", "small"),
    [
        ({"weights": "embedded"}, None, None),
        ({"weights": "external"}, "m_ctx.onnx.data", None),
        ({"weights": "external", "weights_threshold": 0}, "m_ctx.onnx.data", "m_ctx.onnx.data"),
        ({"weights": "reuse"}, "w.bin", None),
    ],
)
def test_each_policy_places_the_weights(source, out, options, large, small):
    output = api.compile_model(source, out, **CPU, **options).output
    assert places(output) == {"w1": large, "w2": large, "bias": small}
    assert_same_numbers(output, source)
    if large == "w.bin":
        assert places(output, "offset") == places(source, "offset")
        assert (out / "m-cpu" / "w.bin").read_bytes() == source.with_name("w.bin").read_bytes()


def test_a_function_chooses_for_each_initializer(source, out):
    def place(initializer):
        return {"w1": initializer.location, "w2": "mine/second.bin"}.get(initializer.name)

    output = api.compile_model(source, out, place_initializer=place, **CPU).output
    assert places(output) == {"w1": "w.bin", "w2": "mine/second.bin", "bias": None}
    assert_same_numbers(output, source)


def test_a_data_file_outside_the_output_is_refused(source, out):
    with pytest.raises(api.WorkbenchError, match="inside the output folder"):
        api.compile_model(source, out, place_initializer=lambda _: "../w.bin", **CPU)
    assert not list(out.iterdir())


def test_a_callers_exception_reaches_the_caller_unchanged(source, out):
    error = Mine()

    def fail(_):
        raise error

    for attempt in (
        lambda: api.compile_model(source, out, place_initializer=fail, **CPU),
        lambda: api.compile_model(source, out, on_event=fail, **CPU),
        lambda: api.compile_to_stream(source, fail, **CPU),
    ):
        with pytest.raises(Mine) as caught:
            attempt()
        assert caught.value is error
        assert not list(out.iterdir())


def test_a_stream_can_leave_its_weights_in_a_folder(source, out):
    chunks = []
    api.compile_to_stream(source.read_bytes(), chunks.append, data_folder=source.parent, weights_folder=out, **CPU)
    (out / "streamed.onnx").write_bytes(b"".join(chunks))
    assert places(out / "streamed.onnx")["w1"] == "model_ctx.onnx.data"
    assert_same_numbers(out / "streamed.onnx", source)
