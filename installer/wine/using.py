"""Steps that use the installed app. Each returns what it saw."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from installer.layout import PROJECT, RUNTIME, WINDOW_LAUNCHER
from installer.tools import files_in, fresh_folder
from installer.wine.installing import FILE_TYPE, STILL_RUNNING
from installer.wine.prefix import wait_until
from installer.wine.trial import Trial, expect
from workbench.graph.model.sample import write_sample
from workbench.records.report.reading import read_report
from workbench.records.report.verdict import verdict

_DECODER = Path("décodeur 小", "model.onnx")
_SLOW_LAYERS = 3000
_READING_SECONDS = 8
_COLOURS_OF_A_PAINTED_WINDOW = 100
_LIBRARIES = """
import sys; sys.path.append(sys.argv[1]); import gaps
import ssl, subprocess, venv
import huggingface_hub.hf_api, soundfile, tokenizers
import onnxruntime, onnxruntime_ep_openvino, onnxruntime_genai, PySide6.QtWebEngineWidgets
from workbench.app.licences import installed_components
onnxruntime.register_execution_provider_library("OpenVINO", onnxruntime_ep_openvino.get_library_path())
venv.create(sys.argv[2])
subprocess.run([sys.executable, "-m", "pip", "--python", sys.argv[2] + "/Scripts/python.exe", "list"], check=True)
print(len(installed_components()))
"""


def compile_decoder(trial: Trial) -> str:
    shutil.copytree(PROJECT / "tests" / "data" / "decoders" / "llama-gqa", trial.models / _DECODER.parent)
    # The user's own Python must not leak in.
    theirs = fresh_folder(trial.prefix.drive / "Python")
    (theirs / "numpy.py").write_text("raise SystemExit('This numpy is not the bundled one.')")
    variables = dict.fromkeys(("PYTHONHOME", "PYTHONPATH"), trial.prefix.windows_path(theirs))
    arguments = ("compile", str(_DECODER), "-o", "résultats 出力", "--exclude-kv-cache")
    said = trial.prefix.run(trial.command, *arguments, cwd=trial.models, variables=variables)

    (output,) = (trial.models / "résultats 出力").iterdir()
    graph = onnx.load(output / "model_ctx.onnx", load_external_data=False).graph
    contexts = [{each.name: each.s for each in node.attribute} for node in graph.node if node.op_type == "EPContext"]
    expect(contexts and contexts[0]["source"] == b"QNNExecutionProvider", f"There is no QNN context:\n{said}")
    expect(not any("past" in each.name for each in graph.input), "The KV cache is still among the inputs.")
    size = (output / contexts[0]["ep_cache_context"].decode()).stat().st_size
    placement = json.loads((output / "report.json").read_bytes())["placement"]
    expect(size and placement["npu_nodes"], "The context is empty.")
    expect(read_report(output).verification.ran_on == "emulator", f"It did not run in the emulator:\n{said}")
    trial.expect_no_process()
    nodes = f"{placement['npu_nodes']} nodes on the NPU and {placement['cpu_nodes']} on the CPU"
    return f"{nodes}; a QNN context of {size:,} bytes in {trial.prefix.windows_path(output)}"


def compile_for_intel(trial: Trial) -> str:
    arguments = ("compile", str(_DECODER), "-o", "Intel é", "--exclude-kv-cache", "--target", "intel-npu", "--estimate")
    trial.prefix.run(trial.command, *arguments, cwd=trial.models)
    (output,) = (trial.models / "Intel é").iterdir()
    report = read_report(output)
    expect(report.placement.partitions == 1 and report.estimate, f"No whole build with an estimate: {verdict(report)}")
    expect((output / "model_fitted.onnx").exists(), "The fitted model is missing.")
    trial.expect_no_process()
    return verdict(report)


def quantize(trial: Trial) -> str:
    photos, random = fresh_folder(trial.models / "photos é"), np.random.default_rng(0)
    for number in range(24):
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(photos / f"{number}.jpg")
    source = write_sample(trial.models).name
    arguments = ("-o", "int8", "--pre", "image", "--samples", photos.name, "--quantize", "w8a8", "--guard", "0.5")
    trial.prefix.run(trial.command, "compile", source, *arguments, cwd=trial.models)
    (output,) = (trial.models / "int8").iterdir()
    report = read_report(output)
    expect(report.quantization and report.quantization.passed, "The model was not quantized.")
    expect(report.placement.partitions == 1 and not report.placement.cpu_nodes, "It is not wholly on the NPU.")
    trial.expect_no_process()
    return verdict(report)


def load_libraries(trial: Trial) -> str:
    python, environment = trial.home / RUNTIME / "python.exe", trial.models / "environment"
    said = trial.prefix.run(python, "-IB", "-c", _LIBRARIES, Path(__file__).parent, environment)
    return (
        f"the OpenVINO plugin, GenAI and Qt WebEngine load; venv and pip work; {said.split()[-1]} licensed components"
    )


def open_window(trial: Trial) -> str:
    launcher = trial.home / WINDOW_LAUNCHER
    registered = trial.inside("read_value", rf"{FILE_TYPE}\shell\open\command", "")
    expect(registered == f'"{trial.prefix.windows_path(launcher)}" "%1"', f'"Open with" runs {registered}.')
    app = trial.prefix.start(launcher, trial.models / _DECODER)
    title = _DECODER.parent.name
    wait_until(lambda: app.poll() is not None or trial.inside("find_window", title), "the model's window")
    expect(app.poll() is None, f"The app ended with {app.returncode}.")
    time.sleep(_READING_SECONDS)  # so that the picture shows the model
    wait_until(lambda: trial.prefix.screenshot(trial.screenshot) > _COLOURS_OF_A_PAINTED_WINDOW, "the window to paint")
    window = trial.inside("find_window", title)
    expect(window and window["scales_per_monitor"] and not window["has_console"], f"The window is {window}.")

    trial.prefix.run(trial.built.installer, "/S", exit_code=STILL_RUNNING)
    trial.inside("close_window", str(window["handle"]))
    expect(app.wait(60) == 0, f"The app closed with {app.returncode}.")
    trial.expect_no_process()
    return f'"{window["title"]}" at {window["dpi"]} dpi, with no console; see {trial.screenshot}'


def cancel_job(trial: Trial) -> str:
    job, output = _start_slow_job(trial)
    began = time.monotonic()
    job.send_signal(signal.SIGINT)  # Wine makes it Ctrl+C
    expect(job.wait(10) == 130, f"The cancelled job ended with {job.returncode}, not 130.")
    seconds = time.monotonic() - began
    trial.expect_no_process()
    expect(not files_in(output), "The cancelled job left files.")
    return f"Ctrl+C during a compile: exit code 130 after {seconds:.1f} s, no process and no file left"


def kill_job(trial: Trial) -> str:
    job, _ = _start_slow_job(trial)
    job.kill()
    job.wait()
    trial.expect_no_process()
    return "the busy worker ends with its parent"


def _start_slow_job(trial: Trial) -> tuple[subprocess.Popen[bytes], Path]:
    """Returns once the compiler is at work, with minutes of it ahead."""
    layers = " ".join(f"m{n} = MatMul(x{n}, x0) x{n + 1} = Softmax(m{n})" for n in range(_SLOW_LAYERS))
    signature = f"slow (float[8,512,512] x0) => (float[8,512,512] x{_SLOW_LAYERS})"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {signature} {{ {layers} }}')
    source = trial.models / "slow.onnx"
    onnx.save(model, source)
    output = fresh_folder(trial.models / "slow")
    job = trial.prefix.start(trial.command, "compile", source, "-o", output)
    wait_until(lambda: job.poll() is not None or any(output.glob("*/output/slow_ctx.onnx")), "the compiler to start")
    time.sleep(2)
    expect(len(trial.prefix.processes_from(trial.home)) >= 2, "The job and its worker are not both running.")
    return job, output
