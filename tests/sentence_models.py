"""A tiny embedder, with the files that sentence-transformers saves beside one."""

import json

import numpy as np

from tests.graph.steps.models import numbers
from tests.samples.support import WORDS, write_json, write_tokenizer
from tests.support import write_model

TABLE, WEIGHT, BIAS = numbers(len(WORDS), 4), numbers(3, 4, seed=1), numbers(3, seed=2)
PROMPTS = {"prompts": {"query": "red green ", "document": "blue "}, "default_prompt_name": "query"}
FIRST_TOKEN = ("Pooling", {"word_embedding_dimension": 4, "pooling_mode_cls_token": True})
DENSE = ("Dense", {"in_features": 4, "out_features": 3, "activation_function": "torch.nn.modules.activation.Tanh"})
NORMALIZE = ("Normalize", None)

_INPUTS = "int64[batch_size, sequence_length] input_ids, int64[batch_size, sequence_length] attention_mask"
_TOKENS = "float[batch_size, sequence_length, 4]"


def write_safetensors(path, tensors, dtype="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in tensors.items():
        stored = {"F32": array, "F16": array.astype(np.float16), "BF16": (array.view(np.uint32) >> 16).astype("<u2")}
        content = stored[dtype].tobytes()
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + len(content)]}
        data += content
    text = json.dumps(header).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_embedder(folder, *modules, library=None, transformer=None, pooled=False, file="model.onnx"):
    """Each module is a class's name and its config. With `pooled`, the outputs are those of Optimum's whole export."""
    listed = [{"idx": 0, "path": "", "type": "sentence_transformers.models.Transformer"}]
    for index, (kind, config) in enumerate(modules, 1):
        path = f"{index}_{kind.rpartition('.')[2]}"
        listed.append(
            {"idx": index, "path": path, "type": kind if "." in kind else f"sentence_transformers.models.{kind}"}
        )
        if config is not None:
            write_json(folder / path / "config.json", config)
        if path.endswith("Dense"):
            write_safetensors(folder / path / "model.safetensors", {"linear.weight": WEIGHT, "linear.bias": BIAS})
    write_json(folder / "modules.json", listed)
    write_json(folder / "config_sentence_transformers.json", library or {})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 8} if transformer is None else transformer)
    write_tokenizer(folder)
    graph = f"g ({_INPUTS}) => ({_TOKENS} last_hidden_state) {{ last_hidden_state = Gather(table, input_ids) }}"
    if pooled:
        graph = f"""g ({_INPUTS}) => ({_TOKENS} token_embeddings, float[batch_size, 4] sentence_embedding)
            <int64 first = {{0}}> {{
            token_embeddings = Gather(table, input_ids)
            sentence_embedding = Gather<axis = 1>(token_embeddings, first) }}"""
    return write_model(folder / file, graph, table=TABLE)
