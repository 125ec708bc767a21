"""`get` takes the files that the graph, the GenAI config and the index of weights name."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import workbench as api
from tests.app.hub.stand_in import COMMIT
from tests.support import workbench

ID = "some/model"
DATA = np.arange(4, dtype=np.float32).tobytes()


def external(location):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def graph(*nodes, **fields):
    return helper.make_graph(nodes, "g", [], [helper.make_tensor_value_info("w", TensorProto.FLOAT, [4])], **fields)


def model(*nodes, functions=(), **fields):
    return helper.make_model(graph(*nodes, **fields), functions=functions).SerializeToString()


def with_weights(location):
    return model(initializer=[external(location)])


def node(op_type, **attributes):
    return helper.make_node(op_type, [], ["w"], **attributes)


def with_context(location, **attributes):
    return model(node("EPContext", domain="com.microsoft", embed_mode=0, ep_cache_context=location, **attributes))


def function(*nodes, **fields):
    return helper.make_function("local", "f", [], ["w"], nodes, [], **fields)


def genai(**sections):
    return json.dumps({"model": sections}).encode()


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} - {"hub-source.json"}


@pytest.fixture
def get(hub, tmp_path):
    def run(files, **options):
        hub.repositories[ID] = files
        api.get_model(ID, tmp_path / "m", **options)
        return files_in(tmp_path / "m")

    return run


@pytest.mark.parametrize("saving", [{"location": "weights.pb"}, {"all_tensors_to_one_file": False}])
def test_a_model_with_weights_under_any_name_runs_after_the_download(hub, tmp_path, saving):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    nodes = [helper.make_node("Mul", ["x", "fc.weight"], ["m"]), helper.make_node("Add", ["m", "fc.bias"], ["y"])]
    weights = [
        numpy_helper.from_array(np.full(4, n, np.float32), name) for n, name in enumerate(["fc.bias", "fc.weight"], 2)
    ]
    proto = helper.make_model(
        helper.make_graph(nodes, "g", [x], [y], weights), ir_version=10, opset_imports=[helper.make_opsetid("", 20)]
    )
    (source := tmp_path / "source").mkdir()
    onnx.save(proto, source / "model.onnx", save_as_external_data=True, size_threshold=0, **saving)
    hub.repositories[ID] = {f"onnx/{path.name}": path.read_bytes() for path in source.iterdir()}
    result = workbench("get", ID, "-o", tmp_path / "m")
    assert result.returncode == 0, result.stderr
    session = onnxruntime.InferenceSession(tmp_path / "m/model.onnx")
    assert session.run(None, {"x": np.ones(4, np.float32)})[0].tolist() == [5] * 4


SPARSE = helper.make_sparse_tensor(external("sub/w"), numpy_helper.from_array(np.arange(4)), [8])
PLACES = {
    "initializer": with_weights("sub/w"),
    "backslash": with_weights(".\\sub\\w"),
    "subgraph": model(node("If", then_branch=graph(node("Loop", body=graph(initializer=[external("sub/w")]))))),
    "graphs": model(node("Any", bodies=[graph(initializer=[external("sub/w")])])),
    "attribute": model(node("Constant", value=external("sub/w"))),
    "tensors": model(node("Any", values=[external("sub/w")])),
    "sparse": model(sparse_initializer=[SPARSE]),
    "function": model(functions=[function(node("Constant", value=external("sub/w")))]),
    "default": model(functions=[function(attribute_protos=[helper.make_attribute("a", external("sub/w"))])]),
    "context": with_context("sub/w"),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_file_is_found_wherever_the_graph_names_it_and_its_absence_is_an_error(get, tmp_path, place):
    files = {"onnx/model.onnx": PLACES[place], "onnx/model.onnx_data": b"another model's", "sub/w": b"wrong folder"}
    with pytest.raises(api.WorkbenchError, match=r"needs onnx/sub/w, which some/model does not have"):
        get(files)
    assert not (tmp_path / "m").exists()
    assert get(files | {"onnx/sub/w": DATA}) == {"model.onnx", "sub/w"}
    assert (tmp_path / "m/sub/w").read_bytes() == DATA


@pytest.mark.parametrize("location", ["../w", "a/../../w", "..\\w", "/w", "C:\\w", "C:w", "\\\\host\\share\\w"])
@pytest.mark.parametrize("naming", [with_weights, with_context])
def test_a_location_never_leads_outside_the_folder(get, hub, tmp_path, naming, location):
    with pytest.raises(api.WorkbenchError, match="outside"):
        get({"onnx/model.onnx": naming(location), "w": DATA, "onnx/w": DATA})
    assert hub.downloads == [("onnx/model.onnx", 0)]
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("name", "words"), [("run.py", "code"), ("ops.DLL", "code"), ("hub-source.json", "name"), ("onnx::Add", "name")]
)
def test_a_graph_cannot_bring_code_or_a_name_that_cannot_be_saved(get, hub, name, words):
    with pytest.raises(api.WorkbenchError, match=words):
        get({"model.onnx": with_weights(name), name: DATA})
    assert hub.downloads == [("model.onnx", 0)]


def test_an_embedded_context_and_one_that_shares_another_need_no_file(get):
    embedded = node("EPContext", domain="com.microsoft", ep_cache_context=b"\xff\0binary")
    sharing = node("EPContext", domain="com.microsoft", embed_mode=0, main_context=0, ep_cache_context="gone.bin")
    assert get({"model.onnx": model(embedded, sharing)}) == {"model.onnx"}


def test_an_openvino_graph_comes_with_its_weights(get):
    files = {"model.onnx": with_context("ir.xml"), "ir.xml": b'<net><layer type="Const"/></net>'}
    with pytest.raises(api.WorkbenchError, match=r"ir\.xml needs ir\.bin"):
        get(files)
    assert get(files | {"ir.bin": DATA, "other.bin": DATA}) == {"model.onnx", "ir.xml", "ir.bin"}


def test_amds_operators_come_with_their_state(get):
    state = {
        "dd_metastate_Llm.fconst": DATA,
        "dd_metastate_Llm.state": DATA,
        ".cache/Llm_meta.json": b"{}",
        "w.pb": DATA,
    }
    files = {"model.onnx": model(node("DynamicDispatch", domain="com.ryzenai", weights="w.pb")), **state}
    assert get(files | {"ops.dll": b"code", ".gitattributes": b""}) == set(files)


def test_sentencepiece_files_and_the_models_own_config_come_along(get):
    files = {"model.onnx": model(), "model.onnx.json": b"{}", "source.spm": b"s", "target_vocab.json": b"{}"}
    assert get(files) == set(files)


def test_a_genai_folder_has_all_that_its_config_and_its_graphs_name(get):
    options = {"external_data_file": "prefill.pb", "custom_ops_library": "ops.dll", "cache_dir": "compiled"}
    config = genai(
        decoder={"session_options": options, "pipeline": [{"first": {"filename": "stages/model.onnx"}}]},
        vision={"filename": "vision\\v.onnx", "config_filename": "vision/p.json", "adapter_filename": "a.onnx_adapter"},
        speech={"filename": ""},
    )
    needed = {
        "genai_config.json": config,
        "stages/model.onnx": with_weights("w/0"),
        "vision/v.onnx": with_context("v.blob"),
        "vision/p.json": b"{}",
        **dict.fromkeys(["stages/w/0", "vision/v.blob", "a.onnx_adapter", "prefill.pb", "compiled/0.blob"], DATA),
    }
    files = {f"npu/{name}": content for name, content in (needed | {"ops.dll": b"", "old/w": DATA}).items()}
    for name in sorted(set(needed) - {"genai_config.json", "compiled/0.blob"}):
        with pytest.raises(api.WorkbenchError, match=f"needs npu/{name}, which"):
            get({path: content for path, content in files.items() if path != f"npu/{name}"}, file="npu")
    assert get(files) == set(needed)


def test_a_graph_that_the_genai_config_does_not_name_cannot_fail_the_download(get):
    files = {"genai_config.json": genai(decoder={"filename": "a.onnx"}), "a.onnx": model(), "b.onnx": with_weights("w")}
    assert get(files) == set(files)


@pytest.mark.parametrize(
    ("config", "words"), [(genai(decoder={"filename": "../model.onnx"}), "outside"), (b"{", "not valid JSON")]
)
def test_a_genai_config_that_cannot_be_followed_is_refused(get, config, words):
    with pytest.raises(api.WorkbenchError, match=words):
        get({"npu/genai_config.json": config, "model.onnx": model()}, file="npu")


def test_getting_again_completes_a_folder_and_then_downloads_nothing(get, hub, tmp_path):
    files = {"model.onnx": with_weights("sub/w"), "sub/w": DATA}
    (tmp_path / "m").mkdir()
    (tmp_path / "m/model.onnx").write_bytes(files["model.onnx"])
    record = {"format": 1, "repository": ID, "revision": COMMIT, "files": {"model.onnx": "model.onnx"}}
    (tmp_path / "m/hub-source.json").write_text(json.dumps(record))
    assert get(files) == get(files) == set(files)
    assert hub.downloads == [("sub/w", 0)]
    assert set(json.loads((tmp_path / "m/hub-source.json").read_text())["files"]) == set(files)


def test_getting_again_keeps_an_edited_genai_config(get, tmp_path):
    files = {"genai_config.json": genai(decoder={"filename": "a.onnx"}), "a.onnx": model()}
    get(files)
    (tmp_path / "m/genai_config.json").write_bytes(edited := genai(decoder={"filename": "mine.onnx"}))
    assert get(files) == set(files)
    assert (tmp_path / "m/genai_config.json").read_bytes() == edited


@pytest.mark.parametrize("mine", ["sub", "sub/w"])
def test_a_file_of_the_users_is_not_taken_for_the_weights(get, tmp_path, mine):
    (tmp_path / "m" / mine).parent.mkdir(parents=True)
    (tmp_path / "m" / mine).write_text("mine")
    with pytest.raises(api.WorkbenchError, match="exists already"):
        get({"model.onnx": with_weights("sub/w"), "sub/w": DATA})
    assert files_in(tmp_path / "m") == {mine}


def test_nothing_is_written_through_a_link_in_the_folder(get, tmp_path):
    for name in ("m", "elsewhere"):
        (tmp_path / name).mkdir()
    try:
        (tmp_path / "m/sub").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
    except OSError:
        pytest.skip("This account cannot make links.")
    with pytest.raises(api.WorkbenchError, match="exists already"):
        get({"model.onnx": with_weights("sub/w"), "sub/w": DATA})
    assert not files_in(tmp_path / "elsewhere")


@pytest.mark.parametrize("index", ["model.safetensors.index.json", "pytorch_model.bin.index.json"])
def test_an_export_takes_the_shards_that_the_index_names(get, hub, monkeypatch, index):
    monkeypatch.setenv("PIP_NO_INDEX", "1")  # so that it ends after the download, at installing the exporter
    files = {
        "config.json": json.dumps({"architectures": ["LlamaForCausalLM"]}).encode(),
        index: json.dumps({"weight_map": {"a": "part-a.safetensors", "b": "more/b.safetensors"}}).encode(),
        "part-a.safetensors": DATA,
    }
    with pytest.raises(api.WorkbenchError, match=r"needs more/b\.safetensors"):
        get(files, yes=True)
    files["more/b.safetensors"] = DATA
    with pytest.raises(api.WorkbenchError, match="Cannot install"):
        get(files | {"consolidated.safetensors": DATA}, yes=True)
    assert {path for path, _ in hub.downloads} == set(files)
