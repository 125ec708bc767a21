import json
import os
import tracemalloc

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as api
from tests.models import dense, weights
from tests.support import DECODERS, write_model
from workbench.base.limits import MAX_SUBGRAPH_DEPTH
from workbench.graph.model import finding, loading
from workbench.graph.model.finding import find_sources, model_name
from workbench.graph.model.weights import in_memory


def refusal(source):
    with pytest.raises(api.WorkbenchError) as caught:
        api.inspect_model(source)
    assert caught.value.advice
    return caught.value.message


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this account cannot make symbolic links")
    if not path.is_symlink():
        pytest.skip("this system makes no symbolic links")


def test_a_description_has_signature_operators_and_weights(tmp_path):
    description = api.inspect_model(dense(tmp_path / "m.onnx", data_file="w.bin"))
    assert [(t.name, t.dtype, t.shape) for t in description.inputs] == [("x", "float32", ("batch", 64))]
    assert description.operators == {"MatMul": 2, "Relu": 1, "Add": 1}
    assert (description.opsets, description.precision) == ({"ai.onnx": 17}, "float32")
    assert description.weight_bytes == 4 * (2 * 64 * 64 + 64)
    assert [(file.name, file.bytes) for file in description.weight_files] == [("w.bin", 4 * 2 * 64 * 64)]


def test_packed_weights_count_by_their_bits():
    assert "int4" in api.inspect_model(DECODERS / "llama-gqa-int4").precision


def test_weights_that_onnx_moved_back_into_the_file_keep_their_values(tmp_path):
    source, apart, inside = dense(tmp_path / "m.onnx"), tmp_path / "a.onnx", tmp_path / "inside.onnx"
    onnx.save(onnx.load(source), apart, save_as_external_data=True)
    onnx.save(onnx.load(apart), inside)  # this spells out data_location = DEFAULT
    found, expected = (loading.load_model(path).graph.initializers for path in (inside, source))
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name].const_value.numpy(), value.const_value.numpy())


def test_weights_inside_the_file_stay_on_disk(tmp_path):
    table = weights(2048, 1024)
    path = write_model(tmp_path / "m.onnx", "g (int64[1] i) => (float[1, 1024] y) { y = Gather(t, i) }", t=table)
    tracemalloc.start()
    model = loading.load_model(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < table.nbytes / 10
    np.testing.assert_array_equal(in_memory(model.graph.initializers["t"].const_value).numpy(), table)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"hello, world\n", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n", "Git LFS pointer"),
        (b"\xef\xbb\xbfversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        ((16).to_bytes(8, "little") + b'{"a":{}}        ', "safetensors"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"<!doctype html>", "web page"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, content, cause):
    path = tmp_path / "m.onnx"
    path.write_bytes(content)
    assert cause in refusal(path)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_truncated_model_is_called_truncated(sample, share):
    data = sample.read_bytes()
    sample.write_bytes(data[: int(len(data) * share)])
    assert "truncated" in refusal(sample)


@pytest.mark.filterwarnings("ignore:Ignoring unknown external data key")
def test_damage_anywhere_gives_a_description_or_a_message(tmp_path):
    whole = dense(tmp_path / "m.onnx", data_file="w.bin").read_bytes()
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(1500):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        (tmp_path / "m.onnx").write_bytes(damaged)
        try:
            json.dumps([tensor.name for tensor in api.inspect_model(tmp_path / "m.onnx").inputs])
            outcomes.add("described")
        except api.WorkbenchError:
            outcomes.add("refused")
    assert outcomes == {"described", "refused"}


@given(st.binary(max_size=200))
def test_random_bytes_are_refused(data):
    assert refusal(data)


def test_a_missing_short_or_lfs_data_file_is_named(tmp_path):
    path, data = dense(tmp_path / "m.onnx", data_file="w.bin"), tmp_path / "w.bin"
    data.write_bytes(data.read_bytes()[:-1])
    assert "w.bin is too short" in refusal(path)
    data.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert "w.bin is a Git LFS pointer" in refusal(path)
    data.unlink()
    assert "w.bin, which is missing" in refusal(path)


@pytest.mark.parametrize("location", ["../w.bin", "..\\w.bin", "/w.bin", "C:\\w.bin"])
def test_data_outside_the_folder_is_refused(tmp_path, location):
    path = dense(tmp_path / "inner" / "m.onnx", data_file="w.bin")
    os.replace(path.with_name("w.bin"), tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    assert "outside its own folder" in refusal(path)


def test_a_link_that_leaves_the_folder_is_refused(tmp_path):
    path = dense(tmp_path / "inner" / "m.onnx", data_file="w.bin")
    os.replace(path.with_name("w.bin"), tmp_path / "w.bin")
    link(path.with_name("w.bin"), tmp_path / "w.bin")
    assert "outside its own folder" in refusal(path)


def test_a_hub_cache_folder_compiles_and_is_named_after_its_repository(tmp_path, out):
    repository = tmp_path / "models--someone--tiny"
    dense(repository / "blobs" / "model.onnx", data_file="model.onnx_data")
    snapshot = repository / "snapshots" / ("ab12" * 10)
    for name, blob in (("model.onnx", "1" * 64), ("model.onnx_data", "2" * 64)):
        (repository / "blobs" / name).rename(repository / "blobs" / blob)
        link(snapshot / "onnx" / name, f"../../../blobs/{blob}")
    report = api.compile_model(snapshot, out, target="cpu", weights="reuse", verify="full")
    assert report.verification.status == "passed"
    assert os.listdir(out) == ["tiny-cpu"]
    assert not (out / "tiny-cpu" / "model.onnx_data").is_symlink()


def test_a_folder_gives_its_models_and_genai_folders(tmp_path):
    dense(tmp_path / "a" / "onnx" / "MODEL.ONNX")
    dense(tmp_path / ".git" / "hidden.onnx")
    dense(tmp_path / "chat" / "model.onnx")
    (tmp_path / "chat" / "GenAI_Config.json").write_text("{}")
    assert [model_name(path) for path in find_sources(tmp_path)] == ["a", "chat"]


def test_an_empty_or_missing_folder_is_explained(tmp_path):
    assert "holds no .onnx file" in refusal(tmp_path)
    assert "Cannot open" in refusal(tmp_path / "absent")


def test_too_many_files_or_nodes_are_refused(tmp_path, monkeypatch):
    path = dense(tmp_path / "m.onnx", data_file="w.bin")
    monkeypatch.setattr(finding, "MAX_FOLDER_ENTRIES", 1)
    assert "limit of 1 files" in refusal(tmp_path)
    monkeypatch.setattr(loading, "MAX_NODES", 3)
    assert "limit of 3 nodes" in refusal(path)


def test_subgraphs_past_the_depth_limit_are_refused(tmp_path):
    def nested(depth):
        body = "y0 = Identity(x)"
        for level in range(depth):
            inner = f"t () => (float[1] y{level}) {{ {body} }}"
            other = f"e () => (float[1] z{level}) {{ z{level} = Neg(x) }}"
            body = f"y{level + 1} = If<then_branch = {inner}, else_branch = {other}>(c)"
        return write_model(tmp_path / "m.onnx", f"g (bool c, float[1] x) => (float[1] y{depth}) {{ {body} }}")

    assert api.inspect_model(nested(MAX_SUBGRAPH_DEPTH)).operators["If"] == MAX_SUBGRAPH_DEPTH
    assert "deeper than the limit" in refusal(nested(MAX_SUBGRAPH_DEPTH + 1))
