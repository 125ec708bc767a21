import json
import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import workbench as api
from tests.models import dense, with_fallback
from tests.support import run_on_cpu, workbench, write_model
from workbench.base.shell import quote_for_powershell

CONTRACT = {"format", "status", "source", "output", "kept", "files", "target", "versions", "dims", "edits"}
CONTRACT |= {"placement", "verification", "usage", "error"}


def test_the_demo_compiles_for_real():
    result = workbench("demo")
    assert result.returncode == 0, result.stderr
    assert "All 9 nodes on the NPU, in 1 partition." in result.stdout


def test_inspect_prints_text_and_json(sample):
    assert "batch_size" in workbench("inspect", sample).stdout
    assert json.loads(workbench("inspect", "--json", sample).stdout)["operators"]["Conv"] == 2


def test_one_bad_file_does_not_stop_the_others_and_names_do_not_clash(tmp_path, out):
    (bad := tmp_path / "bad.onnx").touch()
    paths = [dense(tmp_path / "a" / "net.onnx"), bad, dense(tmp_path / "b" / "NET.onnx")]
    result = workbench("compile", "--json", "--target", "cpu", *paths, "-o", out, "--dim", "batch=2")
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 1
    assert [report["status"] for report in reports] == ["done", "failed", "done"]
    assert all(report.keys() >= CONTRACT for report in reports)
    assert sorted(os.listdir(out)) == ["NET-2-cpu", "net-cpu"]
    assert "bad.onnx is empty" in result.stderr
    assert "Traceback" not in result.stderr


def test_several_targets_give_a_folder_each_and_fallbacks_are_printed_as_text(tmp_path, out):
    source = with_fallback(tmp_path / "m.onnx", name="red\x1b[31m")
    result = workbench("compile", source, "-o", out, "--target", "CPU", "--target", "snapdragon-x2-elite")
    assert sorted(os.listdir(out)) == ["m-cpu", "m-snapdragon-x2-elite"]
    assert "Operators: 1 Det" in result.stdout
    assert r"red\x1b[31m" in result.stdout
    assert "Compiling" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "abacus"], "snapdragon-x-elite"),
        (["--dim", "size=1"], "batch_size"),
        (["--optimize", "most"], "basic"),
        (["--option", "no-value"], "KEY=VALUE"),
        (["--weights-threshold", "-1"], "weights_threshold"),
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(sample, out, arguments, cause):
    result = workbench("compile", sample, "-o", out, *arguments)
    assert (result.returncode, cause in result.stderr, out.exists()) == (2, True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="the command is quoted for PowerShell there")
def test_the_reports_command_repeats_the_job(tmp_path, out):
    text = """g (float[batch, 3, 4] x, int64[batch, 3] attention_mask) => (float[batch, 3, 4] y) {
        seen = Cast<to = 1>(attention_mask) scale = ReduceMax<keepdims = 0>(seen) y = Mul(x, scale)
    }"""
    source = write_model(tmp_path / "it's $(here)" / "m.onnx", text)
    steps = ["post:mean-pool", "pre:rename:on=attention_mask,to=keep"]
    api.save_recipe(recipe := tmp_path / "a.recipe.json", source, out, target="cpu", dims={"batch": 3}, steps=steps)
    first = json.loads(workbench("compile", recipe, "--no-fit", "--verify", "none", "--json").stdout)
    repeat = [*shlex.split(first["command"])[1:], "--json"]
    assert json.loads(workbench(*repeat).stdout) == first | {"up_to_date": True}
    shutil.rmtree(out)
    assert json.loads(workbench(*repeat).stdout) | {"created": first["created"]} == first  # with each file's digest
    feeds = {"x": np.arange(36, dtype=np.float32).reshape(3, 3, 4), "keep": np.array([[1, 0, 0]] * 3)}
    np.testing.assert_allclose(*run_on_cpu(first["output"], feeds).values(), feeds["x"][:, 0])


def test_powershell_gets_text_as_text():
    assert quote_for_powershell(r"C:\models\m.onnx") == r"C:\models\m.onnx"
    assert quote_for_powershell("it's $(x) ’") == "'it''s $(x) ’’'"


def test_importing_the_package_loads_neither_qt_nor_a_runtime():
    code = "import sys, workbench; [getattr(workbench, name) for name in workbench.__all__]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "workbench.api" in loaded
    assert not {"PySide6", "onnxruntime", "onnxruntime_genai"} & set(loaded)
