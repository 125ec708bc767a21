"""Configs to test with."""

import json
import shutil

from tests.support import DATA, DECODERS

NAME = "genai_config.json"
LLAMA = (DECODERS / "llama-gqa" / NAME).read_bytes().decode()
MULTIMODAL = (DATA / "multimodal-options.json").read_bytes().decode()
SHRINK = "memory.enable_memory_arena_shrinkage"
PIPELINE = """{"model": {"type": "decoder-pipeline", "context_length": 64, "decoder": {
  "session_options": {"log_id": "d", "provider_options": [{"qnn": {"soc_model": "60"}}]},
  "pipeline": [{
    "plain": {"filename": "a.onnx"},
    "fresh": {"filename": "b.onnx", "session_options": {}},
    "layered": {"filename": "c.onnx", "inherit_session_options": true,
      "session_options": {"log_id": "s", "provider_options": [{"QNN": {"vtcm_mb": "8"}}]}}
  }]}}}
"""


def changed(text=LLAMA, /, **changes):
    """The config with values set; in a name, __ separates keys, and `decoder` and `session` are short for theirs."""
    config = json.loads(text)
    short = {"decoder": ["model", "decoder"], "session": ["model", "decoder", "session_options"]}
    for name, value in changes.items():
        first, *rest = name.split("__")
        *parents, key = [*short.get(first, [first]), *rest]
        holder = config
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    return json.dumps(config, indent=2, ensure_ascii=False)


def folder_with(folder, text=LLAMA, *, model=False):
    if model:
        shutil.copytree(DECODERS / "llama-gqa", folder, dirs_exist_ok=True)
    folder.mkdir(exist_ok=True)
    for file in (DECODERS / "llama-gqa").glob("tokenizer*") if any(folder.glob("*.onnx")) else ():
        shutil.copy(file, folder)
    (folder / NAME).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def generate(folder):
    """Tokens from the real runtime, which reads the saved config itself."""
    import numpy as np
    import onnxruntime_genai as genai

    genai.disable_telemetry_events()
    model = genai.Model(str(folder))
    generator = genai.Generator(model, genai.GeneratorParams(model))
    generator.append_tokens(np.array([5, 6, 7], np.int32))
    while not generator.is_done():
        generator.generate_next_token()
    return [int(token) for token in generator.get_sequence(0)]
