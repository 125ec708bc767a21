"""GenAI folders made for a test: decoders of any size, and folders of several parts."""

import json
import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import DECODERS, write_model
from workbench.targets.registry import TARGETS

LAYOUT = TARGETS["snapdragon-x-elite"].backend.chat_layout
HEAD_SIZE = 16
CONTEXT = 128


def copy_of(name, folder, change=None):
    shutil.copytree(DECODERS / name, folder)
    if change:
        edit_config(folder, change)
    return folder


def config_of(folder):
    return json.loads((folder / "genai_config.json").read_text("utf-8"))


def edit_config(folder, change):
    config = config_of(folder)
    change(config)
    (folder / "genai_config.json").write_text(json.dumps(config, indent=4), "utf-8")


def with_vision(folder):
    """A decoder beside a vision part, which inherits the decoder's options."""

    def change(config):
        config["model"]["decoder"]["session_options"]["intra_op_num_threads"] = 1
        config["model"]["vision"] = {"filename": "eyes/vision.onnx", "run_options": {"tag": "eyes"}}

    copy_of("llama-gqa", folder, change)
    graph = "vision (float[1, patches, 8] pixel_values) => (float[1, patches, 8] image_features) {"
    body = "mixed = MatMul(pixel_values, w) \n image_features = Relu(mixed) }"
    weight = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    write_model(folder / "eyes" / "vision.onnx", graph + body, w=weight)
    return folder


def generated(folder, *, layers=2, hidden=64, vocab=256, tied=False, positions=False, long_rope=None, centred=False):
    """A Llama-like decoder with random weights and no recorded shapes.

    With `positions` it rotates outside attention; past `long_rope` tokens it uses other rotary tables.
    With `centred` its norms are LayerNormalizations with a bias, as in Phi-2.
    """
    random, heads = np.random.default_rng(0), hidden // HEAD_SIZE
    nodes, weights = [], {}

    def op(kind, *inputs, outputs=None, **attributes):
        outputs = outputs or [f"t{len(nodes)}"]
        domain = "com.microsoft" if kind in ("GroupQueryAttention", "RotaryEmbedding") else ""
        nodes.append(helper.make_node(kind, inputs, outputs, f"{kind}_{len(nodes)}", domain=domain, **attributes))
        return outputs[0]

    def stored(array):
        weights[name := f"w{len(weights)}"] = array
        return name

    def matrix(rows, columns):
        return stored(random.standard_normal((rows, columns), np.float32) / np.float32(rows**0.5))

    def norm(x):
        if centred:
            weights, bias = random.normal([[1], [0]], [[0.2], [1]], (2, hidden)).astype(np.float32)
            return op("LayerNormalization", x, stored(weights), stored(bias), axis=-1)
        return op("SimplifiedLayerNormalization", x, stored(np.ones(hidden, np.float32)), axis=-1, epsilon=1e-6)

    def tables(base):
        angles = np.outer(np.arange(CONTEXT), base ** -np.linspace(0, 1, HEAD_SIZE // 2)).astype(np.float32)
        return np.cos(angles), np.sin(angles)

    def branch(base):
        made = [
            helper.make_node("Constant", [], [f"table_{base}_{index}"], value=numpy_helper.from_array(table))
            for index, table in enumerate(tables(base))
        ]
        return helper.make_graph(made, "tables", [], [info(node.output[0], None) for node in made])

    def info(name, shape, dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    one = stored(np.array(1, np.int64))
    total = op("Gather", op("Shape", "attention_mask"), one)
    last = op("Sub", op("ReduceSum", "attention_mask", stored(np.array([1])), keepdims=0), one)
    lengths = [op("Cast", value, to=TensorProto.INT32) for value in (last, total)]
    if long_rope:
        is_long, rotary = op("Greater", total, stored(np.array(long_rope))), ["cos", "sin"]
        op("If", is_long, outputs=rotary, then_branch=branch(5), else_branch=branch(100))
    else:
        rotary = [stored(table) for table in tables(100)]
    inputs = [
        info(name, ["batch", "sequence"], TensorProto.INT64) for name in ("input_ids", "position_ids")[: 1 + positions]
    ]
    inputs.append(info("attention_mask", ["batch", "total"], TensorProto.INT64))
    outputs = [info("logits", ["batch", "sequence", vocab])]

    table = matrix(vocab, hidden)
    x = op("Gather", table, "input_ids")
    for layer in range(layers):
        past = [f"past_key_values.{layer}.{side}" for side in ("key", "value")]
        present = [f"present.{layer}.{side}" for side in ("key", "value")]
        inputs += [info(name, ["batch", heads, "past", HEAD_SIZE]) for name in past]
        outputs += [info(name, ["batch", heads, "total", HEAD_SIZE]) for name in present]
        normed = norm(x)
        q, k, v = (op("MatMul", normed, matrix(hidden, hidden)) for _ in range(3))
        if positions:
            q, k = (op("RotaryEmbedding", each, "position_ids", *rotary) for each in (q, k))
        settings = {"num_heads": heads, "kv_num_heads": heads, "do_rotary": int(not positions)}
        operands = [q, k, v, *past, *lengths, *([] if positions else rotary)]
        attended = op("GroupQueryAttention", *operands, outputs=[f"attended{layer}", *present], **settings)
        x = op("Add", x, op("MatMul", attended, matrix(hidden, hidden)))
        wide = op("Relu", op("MatMul", norm(x), matrix(hidden, 4 * hidden)))
        x = op("Add", x, op("MatMul", wide, matrix(4 * hidden, hidden)))
    op("MatMul", norm(x), op("Transpose", table) if tied else matrix(hidden, vocab), outputs=["logits"])

    def describe(config):
        config["model"]["vocab_size"] = vocab
        decoder = config["model"]["decoder"]
        decoder.update(
            hidden_size=hidden, num_hidden_layers=layers, num_attention_heads=heads, num_key_value_heads=heads
        )

    copy_of("llama-gqa", folder, describe)
    (folder / "model.onnx.data").unlink()
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(helper.make_graph(nodes, "decoder", inputs, outputs, initializers), opset_imports=opsets)
    model.ir_version = 10
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    return folder


_MEDIA = {
    "phi3v": {
        "vision": (
            "float[num_images, 2, 3, 4, 4] pixel_values, int64[num_images, 2] image_sizes",
            "pixel_values",
            "image_features",
        )
    },
    "qwen3_vl": {
        "vision": (
            "float[num_patches, 48] pixel_values, int64[num_images, 3] image_grid_thw",
            "pixel_values",
            "image_features",
        )
    },
    "phi4mm": {
        "vision": ("float[num_images, 2, 3, 4, 4] pixel_values", "pixel_values", "image_features"),
        "speech": ("float[batch_size, num_frames, 48] audio_embeds", "audio_embeds", "audio_features"),
    },
}
_MEDIA["gemma4"] = {
    "vision": ("float[batch_size, 4, 48] pixel_values", "pixel_values", "image_features"),
    "speech": _MEDIA["phi4mm"]["speech"],
}


def multi_modal(folder, kind, change=None):
    """A folder shaped like the public ones of that model type: encoders feed an embedding, which feeds the decoder."""
    copy_of("llama-gqa", folder)
    decoder = onnx.load(folder / "model.onnx")
    graph = decoder.graph
    look_up = next(node for node in graph.node if "input_ids" in node.input)
    table = next(each for each in graph.initializer if each.name == look_up.input[0])
    look_up.CopyFrom(helper.make_node("Identity", ["inputs_embeds"], look_up.output, "embedded"))
    tokens = next(each for each in graph.input if each.name == "input_ids")
    shape = ["batch_size", "sequence_length", 64]
    tokens.CopyFrom(helper.make_tensor_value_info("inputs_embeds", TensorProto.FLOAT, shape))
    if kind == "qwen3_vl":
        graph.input.append(helper.make_tensor_value_info("position_ids", TensorProto.INT64, [3, *shape[:2]]))
    for name in ("model.onnx", "model.onnx.data"):
        (folder / name).unlink()
    onnx.save(decoder, folder / "text.onnx")

    sections, random = {}, np.random.default_rng(0)
    for name, (inputs, fed, features) in _MEDIA[kind].items():
        body = f"rows = Reshape({fed}, shape) \n mixed = MatMul(rows, w) \n {features} = Relu(mixed)"
        weight = random.normal(size=(48, 64)).astype(np.float32)
        text = f"{name} ({inputs}) => (float[tokens, 64] {features}) {{ {body} }}"
        write_model(folder / f"{name}.onnx", text, w=weight, shape=np.array([-1, 48]))
        sections[name] = {"filename": f"{name}.onnx", "inputs": {fed: fed}, "outputs": {features: features}}
    features = [each for _, _, each in _MEDIA[kind].values()]
    declared = "".join(f", float[num_{each.removesuffix('_features')}_tokens, 64] {each}" for each in features)
    write_model(
        folder / "embedding.onnx",
        f"embedding (int64[batch_size, sequence_length] input_ids{declared}) => "
        "(float[batch_size, sequence_length, 64] inputs_embeds) { inputs_embeds = Gather(table, input_ids) }",
        table=numpy_helper.to_array(table),
    )
    sections["embedding"] = {
        "filename": "embedding.onnx",
        "inputs": {each: each for each in ("input_ids", *features)},
        "outputs": {"inputs_embeds": "inputs_embeds"},
    }

    def describe(config):
        model = config["model"]
        model.update(sections, type=kind)
        model["decoder"]["filename"] = "text.onnx"
        model["decoder"]["inputs"]["inputs_embeds"] = "inputs_embeds"
        del model["decoder"]["inputs"]["input_ids"]
        if change:
            change(model)

    edit_config(folder, describe)
    return folder
