"""Quantized packages, through Qualcomm's compiler, its emulator and the GenAI runtime."""

import json
import re
import shutil
import threading
from pathlib import Path

import pytest

import workbench as api
from tests.models import contents
from tests.plans.chat.folders import config_of, copy_of, generated
from tests.samples.test_next_tokens import figures_of
from tests.support import DECODERS
from workbench.base.cache import cache_folder
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.jobs.comparing import compare_reports, comparison_rows
from workbench.jobs.outputs import settled_settings
from workbench.records.report.attention import attention
from workbench.records.report.outline import sections
from workbench.records.report.quantization import Quantization, quantization_sentence

FLOAT, INT4 = DECODERS / "llama-gqa", DECODERS / "llama-gqa-int4"
SMALL = {"window": 16, "context_length": 48}


@pytest.mark.emulator
def test_a_4_bit_package_computes_in_the_emulator_what_was_measured(tmp_path):
    prompts = tmp_path / "prompts.csv"
    prompts.write_bytes(("\ufeffprompt\r\n" + "".join(f'"Secret, {n}"\r\n' for n in range(40))).encode())
    options = {"quantize": "w4a16", "guard": 0.5, "samples": prompts, "verify": "full", "share_weights": False}
    report = api.compile_model(FLOAT, tmp_path / "out", **options, **SMALL)
    found, folder = report.quantization, Path(report.output)
    assert (found.scheme, found.own_prompts, report.verification.status) == ("w4a16", 31, "passed")
    assert not report.placement.unplanned
    assert report.placement.partitions == 8
    assert min(each.cosine for each in report.verification.outputs) > 0.9999
    compiled, simulated = map(float, re.findall(r"0\.\d+", next(note for note in report.notes if "KL" in note)))
    assert compiled == pytest.approx(simulated, rel=0.1)
    assert compiled > 0.001
    [stages] = config_of(folder)["model"]["decoder"]["pipeline"]
    assert stages["token"]["session_options"]["provider_options"][0]["qnn"]["enable_block_quant_weight_optimization"]
    [worst] = [each for each in sections(report) if each.id == "worst"]
    assert worst.table.rows[0][0].startswith("Secret")
    assert api.check_output(folder).status == "passed"

    again = api.evaluate(folder, limit=6)
    assert (again.kind, again.samples, again.available, again.simulated) == ("text", 6, 19, 6)
    assert again.kl == pytest.approx(found.figures.kl, rel=0.5)
    assert not any(b"Secret" in data for data in contents(folder).values())
    assert "same weights" in again.notes[0]
    prompts.unlink()
    without = api.evaluate(folder, limit=1)
    assert "calibrated anew" in without.notes[0]
    assert not without.path
    rows = {row.name: row.cells for row in comparison_rows([report], compare_reports([report]))}
    assert rows["KL divergence"] == [f"{found.figures.kl:.4f}"]


@pytest.mark.emulator
def test_a_norm_with_a_bias_stays_on_the_npu_and_one_prompt_is_not_said_to_judge(tmp_path):
    source, prompts = generated(tmp_path / "phi", layers=1, centred=True), tmp_path / "one.txt"
    prompts.write_text("Hi")
    options = {"window": 2, "context_length": 8, "share_weights": False, "verify": "none"}
    report = api.compile_model(source, tmp_path, quantize="w8a16", guard=0, samples=prompts, **options)
    assert report.quantization.figures.kl < 0.002
    assert not report.placement.unplanned
    found = api.evaluate(report.output, shutil.copy(prompts, tmp_path / "copy.txt"), limit=2)
    assert (found.path, found.available) == ("", 10)


def test_auto_says_so_where_the_source_itself_misses_the_guard():
    figures = figures_of([[0.51, 0.49]], [[0.49, 0.51]], [0])
    found = Quantization(
        scheme="float", samples=1, held_out=1, least_agreement=0.8, passed=False, figures=figures, reference="fp32"
    )
    assert re.match("No candidate passes the guard.* 0% .* against fp32", quantization_sentence(found))


def test_a_second_rounding_misses_the_guard_and_auto_resumes_and_takes_8_bits(tmp_path):
    cancel = threading.Event()

    def stop_near_the_end(event):
        if getattr(event, "detail", "").startswith("calibrating, piece 5"):
            cancel.set()

    with pytest.raises(Cancelled):
        api.compile_model(INT4, tmp_path, quantize="w4a16", on_event=stop_near_the_end, cancel=cancel, **SMALL)
    kept = set(cache_folder().iterdir())
    with pytest.raises(api.JobFailed, match="top-token agreement") as failure:
        api.compile_model(INT4, tmp_path, quantize="w4a16", **SMALL)
    missed = failure.value.report
    assert set() < kept < set(cache_folder().iterdir())
    assert any(each.asks_for_float_export for each in attention(missed))
    assert not list(tmp_path.iterdir())

    report = api.compile_model(INT4, tmp_path, quantize="auto", guard=0.88, verify="none", **SMALL)
    assert [(each.scheme, each.passes, each.chosen) for each in report.quantization.candidates] == [
        ("w4a16", False, False),
        ("w8a16", True, True),
        ("float", True, False),
    ]
    assert report.quantization.figures.kl < 0.002
    assert json.loads(Path(report.output, "report.json").read_bytes())["quantization"]["figures"]["worst"]
    assert api.evaluate(report.output, reference=FLOAT, limit=3).kl > 0.05


def test_a_package_that_runs_here_is_evaluated_through_genai(tmp_path):
    source = copy_of("llama-gqa", tmp_path / "source")
    report = api.compile_model(source, tmp_path, target="cpu", quantize="w8a16", verify="none", context_length=48)
    assert settled_settings(report).get("quantize") is None
    same = api.evaluate(report.output, limit=2)
    shutil.rmtree(source)
    with pytest.raises(WorkbenchError, match="Name it with --reference"):
        api.evaluate(report.output)
    other = api.evaluate(report.output, limit=8, reference=INT4)
    assert (same.simulated, same.agreement) == (0, 1)
    assert same.kl < 1e-5 < 0.05 < other.kl
    assert other.perplexity.before < other.perplexity.after


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantize": "w8a8"}, "need 16 bits"),
        ({"quantize": "w8a16", "reference": DECODERS / "llama-concat"}, "not a GenAI folder"),
        ({"quantize": "w8a16", "samples": FLOAT / "expected.npz"}, "takes prompts"),
    ],
)
def test_what_cannot_be_quantized_is_refused_with_its_cause(tmp_path, options, words):
    with pytest.raises(api.JobFailed, match=words):
        api.compile_model(FLOAT, tmp_path, **options)
