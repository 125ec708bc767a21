"""Partitions and CPU nodes for each real model, with the plain call beside ours."""

import json
from collections.abc import Iterator

import workbench
from benchmark.compiling import IMAGE, TEXT, our_call
from benchmark.measuring import Setting, probe, run
from benchmark.real_models import real_model

_SINGLE_PASS = "--exclude-kv-cache"
_WHISPER = {"batch_size": 1, "decoder_sequence_length": 32}
_CASES: list[tuple[str, str, dict[str, int], list[str]]] = [
    ("MiniLM", "minilm/model.onnx", TEXT, []),
    ("MiniLM int8", "minilm/model_quantized.onnx", TEXT, []),
    ("ResNet-50", "resnet/model.onnx", IMAGE, []),
    ("Whisper-tiny encoder", "whisper/encoder_model.onnx", {"batch_size": 1}, []),
    ("Whisper-tiny decoder", "whisper/decoder_model.onnx", _WHISPER, []),
    ("Whisper-tiny merged decoder", "whisper/decoder_model_merged.onnx", _WHISPER, [_SINGLE_PASS]),
    ("SmolLM2-135M fp32", "smol-fp32/model.onnx", TEXT, [_SINGLE_PASS]),
    ("SmolLM2-135M int4", "smol-int4/model.onnx", TEXT, [_SINGLE_PASS]),
    ("Piper", "piper/model.onnx", {"batch_size": 1, "phonemes": 64}, ["--post=pin:on=/ReduceMax_output_0,value=256"]),
    ("Kokoro-82M", "kokoro/model.onnx", {"sequence_length": 32}, []),
]


def measure(setting: Setting) -> Iterator[str]:
    yield "| Model | Plain: partitions | CPU nodes | Ours: partitions | CPU nodes | With |\n|---|---|---|---|---|---|"
    for title, name, dims, flags in _CASES:
        path = real_model(setting.models, name)
        # The plain call gets every dimension fixed too, so that it shows its best.
        proposed = {each.name: each.proposal for each in workbench.inspect_model(path).dimensions if each.proposal}
        every = {**proposed, **dims}
        every["total_sequence_length"] = every.get("past_sequence_length", 0) + every.get("sequence_length", 0)
        plain = run(probe("plain_call", path, setting.scratch, json.dumps(every), "count"), may_fail=True)
        ours = run(our_call(setting, name, dims, *flags, "--json")).findings()["placement"]
        theirs = (
            "{partitions:,} | {cpu_nodes:,}".format(**plain.findings()) if plain.output.endswith("}\n") else "fails |"
        )
        extra = " ".join(f"`{flag.partition(':')[0]}`" for flag in flags)
        yield f"| {title} | {theirs} | {ours['partitions']:,} | {ours['cpu_nodes']:,} | {extra} |"
