"""An output as its app's developer gets it: moved, and used without this project's code."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import workbench as api
from benchmark.probes.compiler_options import OPTIONS
from tests.jobs.evaluation.models import photo_model, text_model
from tests.stages.handoff.toolchains import build_cpp, needs_cpp, run, run_python
from tests.support import workbench, write_model
from workbench.jobs.outputs import open_output
from workbench.records.report.figures import tone
from workbench.targets.registry import TARGETS

pytestmark = pytest.mark.emulator

SENTENCE = "good good bad"


def folder_of(report):
    return next(path for path in Path(report.output).parents if (path / "report.json").exists())


def moved(report, tmp_path):
    return folder_of(report).rename(tmp_path / "an app's folder é")


def wide_model(folder):
    weights = np.random.default_rng(0).normal(size=(2, 512, 512)).astype(np.float32) / 23
    text = "g (float[1, n, 512] x) => (float[1, n, 512] y) { a = MatMul(x, v)\n b = Relu(a)\n y = MatMul(b, w) }"
    return write_model(folder / "wide.onnx", text, v=weights[0], w=weights[1])


def binary_bytes(report):
    return sum(file.bytes for file in report.files if file.name.endswith(".bin"))


def test_a_moved_output_for_both_chips_runs_its_python_program(tmp_path):
    model, _ = text_model(tmp_path)
    label = api.try_model(model, SENTENCE).original[0].name
    report = api.compile_model(model, tmp_path / "out", target="snapdragon-x", dims={"sequence_length": 8})
    chip = api.inspect_model(report.output).compiled.chip
    assert "X Elite" in chip
    assert "X2 Elite" in chip
    assert (report.verification.status, report.verification.one_chip) == ("passed", True)
    folder = moved(report, tmp_path)
    model.unlink()
    assert label in next(
        line for line in run_python(folder, SENTENCE).stdout.splitlines() if "sad" in line or "glad" in line
    )
    assert run_python(folder).stdout


def test_several_shapes_share_one_binary(tmp_path):
    source = wide_model(tmp_path)
    one = api.compile_model(source, tmp_path / "one", dims={"n": 8}, verify="none")
    result = workbench("compile", source, "-o", tmp_path / "out", "--dim", "n=8,4,16", "--json")
    report = api.read_report(Path(json.loads(result.stdout)["output"]).parent)
    assert [(each.dims, each.partitions) for each in report.variants] == [({"n": n}, 1) for n in (8, 4, 16)]
    assert report.variants[0].output == report.output
    assert [api.inspect_model(each.output).inputs[0].shape[1] for each in report.variants] == [8, 4, 16]
    assert binary_bytes(report) < 1.3 * binary_bytes(one)
    assert (report.verification.status, report.verification.twin) == ("passed", True)
    assert "--dim n=8,4,16" in report.command
    folder = moved(report, tmp_path)
    assert all(Path(each.output).parent == folder for each in open_output(folder).report.variants)
    np.savez(tmp_path / "samples.npz", x=np.ones((1, 16, 512), np.float32))
    assert api.evaluate(folder, tmp_path / "samples.npz").min_cosine > 0.999


def test_the_program_picks_the_shortest_shape_that_holds_the_text(tmp_path):
    model, _ = text_model(tmp_path)
    api.save_recipe(recipe := tmp_path / "a.recipe.json", model, tmp_path / "out", dims={"sequence_length": [12, 6]})
    report = api.compile_model(recipe, share_weights=False)
    assert not report.verification.twin
    folder = moved(report, tmp_path)
    assert "_6_ctx.onnx" in run_python(folder, SENTENCE).stdout
    assert "_12_ctx.onnx" in run_python(folder, SENTENCE * 3).stdout


def test_shared_weights_give_each_chip_a_folder(tmp_path):
    report = api.compile_model(wide_model(tmp_path), tmp_path / "out", target="snapdragon-x", dims={"n": [4, 8]})
    folder = moved(report, tmp_path)
    for target in TARGETS["snapdragon-x"].members:
        assert api.inspect_model(folder / target.id / "wide_8_ctx.onnx").compiled.chip.startswith(f"{target.label} (")
    found = open_output(folder / "snapdragon-x2-elite" / "wide_8_ctx.onnx").report
    assert found.output == str(folder / "snapdragon-x-elite" / "wide_4_ctx.onnx")
    assert repr(str(folder / "snapdragon-x2-elite" / "wide_4_ctx.onnx")) in found.usage


@pytest.mark.parametrize(
    ("sizes", "words"), [(",".join(map(str, range(1, 18))), "limit is 16"), ("1,024", "comma"), ("4,", "not a dim")]
)
def test_sizes_that_make_no_sense_are_refused(tmp_path, sizes, words):
    result = workbench("compile", wide_model(tmp_path), "-o", tmp_path / "out", "--dim", f"n={sizes}")
    assert result.returncode == 2
    assert words in result.stderr


def test_the_check_needs_no_source_and_notices_wrong_numbers(tmp_path):
    model, _ = photo_model(tmp_path)
    folder = moved(api.compile_model(model, tmp_path / "out"), tmp_path)
    model.unlink()
    assert workbench("check", folder).returncode == 0
    assert api.read_report(folder).device_check.models[0].outputs[0].cosine > 0.99
    stored = dict(np.load(folder / "check/0.npz"))
    np.savez(folder / "check/0.npz", **stored | {"output-0-0": -stored["output-0-0"]})
    assert workbench("check", folder).returncode == 1
    assert tone(api.read_report(folder)) == "error"


def test_the_check_times_what_is_not_emulated(tmp_path):
    report = api.compile_model(wide_model(tmp_path), tmp_path / "out", target="cpu", dims={"n": 4})
    [checked] = api.check_output(report.output).models
    assert 0 < checked.timing.median_ms <= checked.timing.p95_ms
    assert api.read_report(folder_of(report)).estimate.latency_ms == checked.timing.median_ms


@pytest.mark.parametrize(
    ("options", "stored"), [({}, False), ({"store_samples": True}, True), ({"verify": "load"}, None)]
)
def test_the_users_samples_are_stored_only_on_request(tmp_path, options, stored):
    np.savez(samples := tmp_path / "samples.npz", x=np.full((1, 4, 512), 0.25, np.float32))
    report = api.compile_model(wide_model(tmp_path), tmp_path / "out", dims={"n": 4}, samples=samples, **options)
    archive = folder_of(report) / "check/0.npz"
    assert (bool((np.load(archive)["input-0-0"] == 0.25).all()) if archive.exists() else None) is stored


def test_the_users_own_readme_programs_and_tokenizer_survive(tmp_path):
    model, _ = text_model(tmp_path)
    options = {"dims": {"sequence_length": 8}, "verify": "none", "overwrite": True, "force": True}
    folder = folder_of(api.compile_model(model, tmp_path / "out", **options))
    for name in (names := ("README.md", "usage/run.py", "tokenizer.json")):
        (folder / name).write_text("mine")
    api.compile_model(model, tmp_path / "out", **options)
    assert [(folder / name).read_text() for name in names] == ["mine"] * 3


def test_an_output_of_a_later_qnn_is_explained(tmp_path):
    folder = folder_of(api.compile_model(wide_model(tmp_path), tmp_path / "out", dims={"n": 4}))
    stored = json.loads((folder / "report.json").read_text())
    assert stored["requires"]["qnn"] in (folder / "README.md").read_text()
    stored["requires"]["qnn"] = "9.1"
    (folder / "report.json").write_text(json.dumps(stored))
    with pytest.raises(api.WorkbenchError, match=r"needs QNN 9\.1 or later"):
        api.check_output(folder)


def test_an_older_qnn_is_not_downloaded_unasked(tmp_path):
    result = workbench("compile", wide_model(tmp_path), "-o", tmp_path / "out", "--qnn", "2.48")
    assert result.returncode == 1
    assert "workbench targets download snapdragon-x-elite --qnn 2.48" in result.stderr


def odd_names(folder):
    model = onnx.load(path := wide_model(folder))
    name = "x\"); system(\"{0}\\n*/ é\n''' `"
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.output[0].name = model.graph.node[-1].output[0] = name + "y"
    onnx.save(model, path)
    return folder_of(api.compile_model(path, folder / "out", dims={"n": 4})), name


def test_names_from_the_model_stay_text_in_python(tmp_path):
    folder, name = odd_names(tmp_path)
    assert name + "y" in run_python(folder).stdout
    code = api.read_report(folder).usage + "\nprint(len(session.get_inputs()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.endswith(
        "1\n"
    )


@needs_cpp
def test_names_from_the_model_stay_text_in_cpp(tmp_path):
    folder, name = odd_names(tmp_path)
    assert name + "y" in run(*build_cpp(folder)).stdout


def test_the_benchmarks_rivals_get_the_same_compiler_options():
    assert TARGETS["snapdragon-x-elite"].options == OPTIONS
