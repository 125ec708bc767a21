"""The three loaders, through the sample programs of a moved package."""

import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

import workbench as api
from tests.models import contents, weights
from tests.stages.handoff.toolchains import (
    build_cpp,
    build_csharp,
    cache,
    needs_cpp,
    needs_dotnet,
    plugin,
    run,
    run_python,
)
from tests.support import write_model

pytestmark = pytest.mark.emulator

QNN, CPU = "QNNExecutionProvider", "CPUExecutionProvider"
LANGUAGES = ["Python", pytest.param("C++", marks=needs_cpp), pytest.param("C#", marks=needs_dotnet)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """QNN fuses a negative scale into the Softmax and gets it wrong, unless a repair keeps a node on the CPU."""
    text = """g (float[1, 4, 32] x) => (float[1, 4, 32] y) <float k = {-2}> {
        a = MatMul(x, w)  b = Relu(a)  c = MatMul(b, w)  s = Mul(c, k)  y = Softmax(s)
    }"""
    return write_model(tmp_path_factory.mktemp("source") / "m.onnx", text, w=weights(32, 32))


@pytest.fixture(scope="module")
def original(source, tmp_path_factory):
    report = api.compile_model(source, tmp_path_factory.mktemp("package"), target="any-npu", estimate=False)
    assert [each.action for each in report.repairs] == ["cpu"]
    return Path(report.folder)


@pytest.fixture(scope="module")
def sample(source, tmp_path_factory):
    """A folder with one input in each program's form, and the start of the source's answer to it."""
    folder, session = tmp_path_factory.mktemp("sample"), ort.InferenceSession(source)
    [tensor] = session.get_inputs()
    array = np.random.default_rng(0).normal(size=tensor.shape).astype("f")
    np.savez(folder / "x.npz", **{tensor.name: array})
    array.tofile(folder / "x.raw")
    return folder, session.run(None, {tensor.name: array})[0].ravel()[:8]


@pytest.fixture(scope="module", params=LANGUAGES)
def program(request, original, tmp_path_factory):
    """The command of a program that is built. It finds a package from its working folder."""
    if request.param == "Python":
        return None
    folder = tmp_path_factory.mktemp("app")
    shutil.copytree(original / "usage", folder / "usage")
    return build_cpp(folder) if request.param == "C++" else build_csharp(folder)


@pytest.fixture
def package(original, tmp_path):
    return shutil.copytree(original, tmp_path / "an app's folder é")


@pytest.fixture
def answer(program, package, sample):
    """Runs the program, and requires the source's numbers from the provider. Returns the loader's account."""

    def answer(provider, has_plugin=True, **environment):
        folder, expected = sample
        if program:
            environment = environment if has_plugin else {"PROVIDER_LIBRARY": "", **environment}
            result = run(*program, folder / "x.raw", cwd=package, check=bool(provider), **environment)
        else:
            without = () if has_plugin else ["onnxruntime_qnn"]
            result = run_python(package, folder / "x.npz", without=without, check=bool(provider), **environment)
        if provider:
            assert f"Provider: {provider}\n" in result.stdout
            printed = np.array(re.search(r"\]: (.*)", result.stdout)[1].split(), float)
            np.testing.assert_allclose(printed, expected, rtol=0.03, atol=1e-4)
        else:
            assert (result.returncode, "Traceback" in result.stderr) == (1, False)
        return result.stderr

    return answer


def flip_a_byte(folder):
    for path in folder.rglob("*.bin"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0x55
        path.write_bytes(content)


def edit_variants(package, change):
    manifest = json.loads((package / "manifest.json").read_bytes())
    change(manifest["components"]["model"]["variants"])
    (package / "manifest.json").write_text(json.dumps(manifest))


def set_option(package, kind, key, value):
    edit_variants(package, lambda each: each["qnn"]["executor_info"]["ort"].setdefault(kind, {}).update({key: value}))


def test_a_build_that_was_made_ahead_comes_first(answer):
    assert "Took the variant snapdragon-x-elite on the emulator, built ahead" in answer(QNN)
    assert not cache().exists()


def test_without_a_plugin_that_loads_the_cpu_answers(answer, tmp_path):
    assert "Took the variant cpu" in answer(CPU, has_plugin=False)
    (broken := tmp_path / plugin().name).write_text("no library")
    account = answer(CPU, has_plugin=False, PROVIDER_LIBRARY=str(broken))
    assert f"qnn: A plugin for {QNN} was passed over" in account


def test_damaged_binaries_are_compiled_again_once_and_the_package_stays_as_it_is(answer, package):
    flip_a_byte(package)
    before = contents(package)
    account = answer(QNN)
    assert "compiled on this device" in account
    assert re.search(r"snapdragon-x2-elite: \S+\.bin is missing or damaged", account)
    cached = contents(cache())
    assert "from the cache" in answer(QNN)
    assert (contents(package), contents(cache())) == (before, cached)


def test_a_damaged_or_stale_entry_is_replaced(answer, package, source):
    shutil.rmtree(package / "snapdragon-x-elite")
    flip_a_byte(package)
    answer(QNN)
    [entry] = cache().iterdir()
    flip_a_byte(entry)
    assert "compiled on this device" in answer(QNN)
    (entry / "entry.json").write_text('{"files": {"')
    assert "compiled on this device" in answer(QNN)

    other = shutil.copytree(entry, cache() / "npu-of-another-model")
    (other / "entry.json").write_text(json.dumps({"source": str(source)}))
    (abandoned := cache() / "npu-1.tmp").mkdir()
    os.utime(abandoned, (0, 0))
    set_option(package, "provider_options", "htp_performance_mode", "balanced")
    assert "compiled on this device" in answer(QNN)
    assert [path.exists() for path in (entry, abandoned, other)] == [False, False, True]


def test_two_processes_compile_at_once(answer, package):
    flip_a_byte(package)
    with ThreadPoolExecutor() as pool:
        accounts = list(pool.map(answer, [QNN, QNN]))
    assert not any("without a cache" in each for each in accounts)
    assert len(list(cache().iterdir())) == 1
    assert "from the cache" in answer(QNN)


def test_a_cache_that_cannot_be_written_is_done_without(answer, package):
    flip_a_byte(package)
    cache().write_text("a file")
    assert "opened without a cache" in answer(QNN)


def test_a_compile_that_fails_is_not_tried_on_every_start(answer, package):
    flip_a_byte(package)
    set_option(package, "provider_options", "backend_type", "gpu")  # there is none
    assert f"qnn: {QNN} takes none of its nodes" in answer(CPU)
    [entry] = cache().iterdir()
    written = entry.stat().st_mtime_ns
    assert f"qnn: {QNN} takes none of its nodes" in answer(CPU)
    assert entry.stat().st_mtime_ns == written


def test_after_a_failed_compile_the_model_is_opened_as_it_is_for_a_day(answer, package):
    flip_a_byte(package)
    answer(QNN)
    [entry] = cache().iterdir()
    (entry / "entry.json").write_text(json.dumps({"failure": "The compiler failed."}))
    account = answer(QNN)
    assert "opened without a cache" in account
    assert "qnn: The compiler failed." in account
    os.utime(entry, (0, 0))
    assert "compiled on this device" in answer(QNN)


def test_with_nothing_left_each_reason_is_given(answer, package):
    refusal = {"emulator": "never", "emulator_refusal": "Run this on the chip."}
    edit_variants(package, lambda each: each["snapdragon-x-elite"]["additional_metadata"].update(refusal))
    edit_variants(package, lambda each: each.pop("emulator"))
    flip_a_byte(package / "snapdragon-x2-elite")
    shutil.rmtree(package / "portable")
    reasons = dict(line.strip().split(": ", 1) for line in answer(None).splitlines() if line.startswith("  "))
    assert reasons["snapdragon-x-elite"] == "Run this on the chip."
    assert all("missing or damaged" in reasons[name] for name in ("snapdragon-x2-elite", "qnn", "cpu"))
    assert "OpenVINOExecutionProvider" in reasons["intel-npu"]


def test_an_app_gets_the_cpu_in_place_of_the_emulator(original):
    code = api.read_report(original).usage + "\nprint(session.get_providers())"
    assert run(sys.executable, "-B", "-c", code).stdout == f"{[CPU]}\n"


def test_a_branch_that_reads_outer_weights_compiles_on_the_device(tmp_path):
    text = """g (float[4, 32] x, bool c) => (float[4, 32] y) {
        a = MatMul(x, w)
        b = Relu(a)
        z = If(c) <then_branch = t () => (float[4, 32] p) { p = MatMul(b, v) },
                   else_branch = e () => (float[4, 32] q) { q = Neg(b) }>
        y = MatMul(z, w)
    }"""
    model = write_model(tmp_path / "m.onnx", text, w=weights(32, 32), v=weights(32, 32) * 2)
    folder = Path(api.compile_model(model, tmp_path, target="any-npu", estimate=False, verify="none").folder)
    ahead = run_python(folder).stdout.splitlines()
    flip_a_byte(folder)
    again = run_python(folder).stdout.splitlines()
    assert again == [f"Provider: {QNN}", "Model: portable/model.qnn.onnx", ahead[-1]]


def test_an_older_plugin_is_named(package):
    def raise_needs(variants):
        for each in variants.values():
            each["additional_metadata"]["needs"] = {"QNN": "9.1", "onnxruntime-qnn": "9.0"}

    edit_variants(package, raise_needs)
    account = run_python(package).stderr
    assert "compiled on this device" in account
    assert re.search(r"older onnxruntime-qnn 2\S+ It needs at least: QNN 9\.1", account)


def test_the_readme_names_every_variant_and_file(original):
    readme = (original / "README.md").read_text("utf-8")
    files = [path for path in original.glob("*/*") if path.parent.name not in ("usage", "check")]
    assert len(files) > 8
    assert [path for path in files if f"`{path.relative_to(original).as_posix()}`" not in readme] == []
    assert "System32" in readme


def test_the_jobs_own_plugin_is_found_again(source, tmp_path):
    report = api.compile_model(source, tmp_path, provider_library=plugin(), verify="none", estimate=False)
    assert f"Provider: {QNN}" in run_python(Path(report.folder), without=["onnxruntime_qnn"]).stdout


@needs_dotnet
@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows ML")
def test_the_csharp_program_runs_under_windows_ml(package):
    result = run(*build_csharp(package, "-p:UseWindowsML=true"), PROVIDER_LIBRARY="")
    assert "Provider: " in result.stdout


def load_in_a_process(package, arguments):
    script = (
        f"import npu_loader; found = npu_loader.load('..', emulator=True, {arguments}); print(found.variant, found.how)"
    )
    return run(sys.executable, "-B", "-c", script, cwd=package / "usage").stdout.split()


def test_damage_never_reaches_the_cache(package):
    flip_a_byte(package)
    for build in package.glob("snapdragon-*/*.onnx"):
        build.unlink()
    sound = (weights_file := package / "portable" / "weights.data").read_bytes()
    weights_file.write_bytes(bytes(len(sound)))
    assert load_in_a_process(package, "check_files=False")[0] == "cpu"
    weights_file.write_bytes(sound)
    assert load_in_a_process(package, "") == ["qnn", "compiled"]


def test_a_passing_error_does_not_turn_the_npu_off(package):
    flip_a_byte(package)
    assert load_in_a_process(package, "configure=lambda _, calls=[0, 0]: calls and 1 / calls.pop()")[0] == "cpu"
    assert load_in_a_process(package, "")[0] == "qnn"


def test_a_damaged_entry_of_the_manifest_spoils_only_its_variant(package):
    manifest = json.loads((package / "manifest.json").read_bytes())
    del manifest["components"]["model"]["variants"]["amd-npu"]["executor_info"]
    (package / "manifest.json").write_text(json.dumps(manifest))
    assert load_in_a_process(package, "") == ["snapdragon-x-elite", "ahead"]
