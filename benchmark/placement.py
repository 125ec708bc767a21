"""Partitions and CPU nodes for each real model, with the plain call beside ours."""

import json
from collections.abc import Iterator

import workbench
from benchmark.compiling import IMAGE, our_call
from benchmark.measuring import Setting, probe, run
from benchmark.real_models import real_model

_SINGLE_PASS = "--exclude-kv-cache"
_NO_NOISE = "--pre=drop:on=scales,value=0/1/0"
_TEXT = {"batch_size": 1, "sequence_length": 16}
_WHISPER = {"batch_size": 1, "decoder_sequence_length": 8}
_TOO_SLOW_TO_EMULATE = {
    "Whisper-tiny encoder": ["--verify=auto"],
    "Kokoro-82M": ["--verify=load", "--option=htp_graph_finalization_optimization_mode=0"],  # minutes for each compile
}
_CASES: list[tuple[str, str, dict[str, int], list[str]]] = [
    ("MiniLM", "minilm/model.onnx", _TEXT, []),
    ("MiniLM int8", "minilm/model_quantized.onnx", _TEXT, []),
    ("ResNet-50", "resnet/model.onnx", IMAGE, []),
    ("Whisper-tiny encoder", "whisper/encoder_model.onnx", {"batch_size": 1}, []),
    ("Whisper-tiny merged decoder", "whisper/decoder_model_merged.onnx", _WHISPER, [_SINGLE_PASS]),
    ("SmolLM2-135M fp32", "smol-fp32/model.onnx", _TEXT, [_SINGLE_PASS]),
    ("SmolLM2-135M int4", "smol-int4/model.onnx", _TEXT, [_SINGLE_PASS]),
    ("Silero VAD", "small/silero_vad.onnx", {"input_dim1": 576, "state_dim1": 1}, ["--pre=drop:on=sr,value=16000"]),
    ("openWakeWord's melspectrogram", "small/melspectrogram.onnx", {"samples": 1280}, []),
    (
        "Piper",
        "piper/model.onnx",
        {"batch_size": 1, "phonemes": 16},
        [_NO_NOISE, "--post=pin:on=/ReduceMax_output_0,value=64"],
    ),
    ("Kokoro-82M", "kokoro/model.onnx", {"sequence_length": 16}, ["--post=pin:on=/encoder/Cast_1_output_0,value=40"]),
]


def measure(setting: Setting) -> Iterator[str]:
    yield (
        "| Model | Plain: partitions | CPU nodes | Ours: partitions | CPU nodes | Cosine | With |\n" + "|---" * 7 + "|"
    )
    for title, name, dims, flags in _CASES:
        path = real_model(setting.models, name)
        # The plain call gets every dimension fixed too, so that it shows its best.
        proposed = {each.name: each.proposal for each in workbench.inspect_model(path).dimensions if each.proposal}
        every = {**proposed, **dims}
        every["total_sequence_length"] = every.get("past_sequence_length", 0) + every.get("sequence_length", 0)
        plain = run(probe("plain_call", path, setting.scratch, json.dumps(every), "count"), may_fail=True)
        verify = _TOO_SLOW_TO_EMULATE.get(title, ["--verify=full"])
        report = run(our_call(setting, name, dims, *flags, *verify, "--json"), may_fail=True).findings()
        theirs = (
            "{partitions:,} | {cpu_nodes:,}".format(**plain.findings()) if plain.output.endswith("}\n") else "fails |"
        )
        ours = "{partitions:,} | {cpu_nodes:,}".format(**report["placement"])
        cosines = [each["cosine"] for each in report["verification"]["outputs"] if each["cosine"] is not None]
        method = report["verification"]["method"]
        figure = "blocks only" if method == "blocks" else "not checked"
        if cosines:
            figure = f"{min(cosines):.5f}"
        if report["status"] != "done":
            figure += ", failed"
        extra = " ".join(f"`{flag.partition(':')[0]}`" for flag in flags)
        yield f"| {title} | {theirs} | {ours} | {figure} | {extra} |"
