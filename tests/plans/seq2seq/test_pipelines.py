"""Encoders with their decoders, and decoders alone, from an export to a reply."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import workbench as api
from tests.stages.handoff.toolchains import build_cpp, needs_cpp, run, run_python
from tests.support import DECODERS, workbench
from workbench.app.workspace.finding import find
from workbench.plans.seq2seq.generation import read_generation
from workbench.records.request.request import Request

EXPORTS = DECODERS.parent / "encoder-decoders"
T5, WHISPER = EXPORTS / "t5", EXPORTS / "whisper"
TEXT = "a b c"


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    options = {"context_length": 12, "dims": {"encoder_sequence_length": 16}, "estimate": True}
    return api.compile_model(T5, tmp_path_factory.mktemp("t5"), pipeline=True, **options)


def write_recording(path, seconds):
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, int(16000 * seconds)), 16000, "PCM_16")
    return path


@pytest.mark.emulator
@pytest.mark.simulator
def test_an_encoder_and_its_decoder_are_one_partition_each_and_followed_for_several_steps(t5):
    assert (t5.placement.partitions, t5.placement.cpu_nodes, t5.verification.method) == (2, 0, "outputs")
    assert len(t5.verification.outputs) > 3
    assert min(each.cosine for each in t5.verification.outputs) > 0.999
    assert [each.label for each in (t5.estimate, *t5.estimate.others)] == ["a token", "the encoder"]
    assert api.check_output(t5.output).status == "passed"


@pytest.mark.emulator
def test_ask_and_the_moved_program_give_the_originals_text(t5, tmp_path):
    expected = api.ask(T5, TEXT, max_tokens=2)  # with random weights, a near tie soon parts the two
    folder = shutil.copytree(t5.output, tmp_path / "moved é")
    assert workbench("ask", folder, TEXT, "--max-tokens", 2).stdout == f"{expected}\n" != "\n"
    assert run_python(folder, TEXT, 2).stdout == f"Provider: QNNExecutionProvider\n{expected}\n"


@pytest.mark.emulator
@needs_cpp
def test_the_cpp_program_stops_at_a_full_cache(t5, tmp_path):
    result = run(*build_cpp(shutil.copytree(t5.output, tmp_path / "moved")))
    assert len(result.stdout.splitlines()[-1].split()) == 12
    assert "is full" in result.stderr


@pytest.mark.emulator
def test_a_quantized_pipeline_is_judged_by_its_words_and_keeps_no_sample(tmp_path):
    (tmp_path / "speech").mkdir()
    for index in range(12):
        write_recording(tmp_path / "speech" / f"private-{index}.wav", 0.3 + index / 20)
    options = {"pipeline": True, "context_length": 10, "quantize": "w8a16", "samples": tmp_path / "speech"}
    report = api.compile_model(WHISPER, tmp_path / "out", guard=0.5, **options)
    assert [each.partition(":")[0] for each in report.edits if "Quantized" in each] == ["encoder", "decoder"]
    figures = report.quantization.figures
    assert (figures.kind, figures.samples, figures.agreement) == ("speech", 4, 1 - figures.word_error_rate)
    assert (report.verification.status, report.verification.ran_on) == ("passed", "emulator")
    assert not any(b"private-" in each.read_bytes() for each in Path(report.folder).rglob("*") if each.is_file())


def test_a_speech_pipeline_is_evaluated_and_tried_by_its_words(tmp_path):
    (speech := tmp_path / "speech").mkdir()
    write_recording(speech / "one.wav", 0.4)
    report = api.compile_model(WHISPER, tmp_path / "out", pipeline=True, target="cpu", verify="none")
    heard, same = (each.text for each in api.try_model(report.output, file=speech / "one.wav").texts)
    (speech / "one.txt").write_text(f"{heard.upper()}, extra.")
    found = api.evaluate(report.output, speech)
    assert (found.kind, found.agreement, found.word_error_rate, found.ran_on, same) == ("speech", 1, 0, "cpu", heard)
    assert 0 < found.true_word_error_rate.after <= 0.5


def test_a_full_cache_ends_the_reply_with_a_message(tmp_path):
    report = api.compile_model(T5, tmp_path, pipeline=True, context_length=5, target="cpu")
    result = workbench("ask", report.output, TEXT)
    assert result.stdout == api.ask(T5, TEXT, max_tokens=5) + "\n"
    assert "is full" in result.stderr


def test_a_long_recording_goes_in_pieces(tmp_path):
    report = api.compile_model(WHISPER, tmp_path, pipeline=True, target="cpu")
    piece = json.loads((WHISPER / "preprocessor_config.json").read_text())["chunk_length"]
    short, long = (write_recording(tmp_path / f"{count}.wav", count * piece) for count in (1, 2.5))
    first, whole = (api.ask(report.output, audio=each, max_tokens=3) for each in (short, long))
    assert whole == api.ask(WHISPER, audio=long, max_tokens=3)
    assert whole.startswith(first)
    assert len(whole) > len(first) > 0
    assert run_python(Path(report.output), long, 3).stdout.partition("\n")[2].strip() == whole.strip()
    with pytest.raises(api.UsageError, match="takes a recording"):
        api.ask(report.output, "Hello")


def test_the_language_and_the_task_come_from_the_generation_config(tmp_path):
    config = {"decoder_start_token_id": 1, "lang_to_id": {"<|en|>": 2, "<|de|>": 3}, "no_timestamps_token_id": 6}
    config["task_to_id"] = {"transcribe": 4, "translate": 5}
    for chosen, start in (({}, (1, None, 4, 6)), ({"language": "German", "task": "translate"}, (1, 3, 5, 6))):
        (tmp_path / "generation_config.json").write_text(json.dumps(config | chosen))
        assert read_generation(tmp_path).start == start


@pytest.mark.emulator
@pytest.mark.parametrize("name", ["gpt2-concat", "llama-concat"])
def test_a_decoder_alone_goes_the_same_way(tmp_path, name):
    report = api.compile_model(DECODERS / name, tmp_path, pipeline=True, context_length=16)
    assert (report.placement.partitions, report.placement.cpu_nodes, report.verification.status) == (1, 0, "passed")


@pytest.mark.emulator
def test_a_decoder_that_cannot_loop_is_pointed_to_the_pipeline(tmp_path):
    report = api.compile_model(WHISPER / "decoder_with_past_model.onnx", tmp_path, verify="none")
    assert any("--pipeline" in note for note in report.notes)


def test_the_window_opens_such_a_folder_as_one_job():
    [model] = find([str(WHISPER)], Request()).models
    assert model.is_pipeline
    assert [part.title for part in model.parts] == ["decoder_model", "decoder_with_past_model", "encoder_model"]


def test_a_cache_past_the_limit_is_refused(tmp_path):
    with pytest.raises(api.JobFailed, match="limit of 16,384"):
        api.compile_model(T5, tmp_path, pipeline=True, context_length=16_385, target="cpu", verify="none")
