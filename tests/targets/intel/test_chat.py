"""A GenAI folder through Intel's real providers."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

import workbench as api
from tests.plans.chat.folders import multi_modal
from tests.plans.chat.runtime import run_python
from tests.support import DECODERS
from workbench.records.report.figures import tone
from workbench.targets.hardware import find_chips

CHAT = DECODERS / "llama-gqa"
TURNS = ("Once upon a time", "And then?")
NPU_STEPS_ON_THE_CPU = """
import json, pathlib, sys
import numpy as np, onnxruntime_genai as og, onnxruntime_ep_openvino as plugin

og.disable_telemetry_events()
og.register_execution_provider_library("OpenVINOExecutionProvider.virtual", plugin.get_library_path())
file = pathlib.Path(sys.argv[2], "genai_config.json")
config = json.loads(file.read_text())
options = config["model"]["decoder"]["session_options"]["provider_options"][0]["OpenVINO"]
properties = json.loads(options["load_config"])
properties["NPU"] |= {"NPUW_DEVICES": "CPU", "INFERENCE_PRECISION_HINT": "f32"}
options["load_config"] = json.dumps(properties)
file.write_text(json.dumps(config))

def tokens(model, prompt):
    parameters = og.GeneratorParams(model)
    parameters.set_search_options(max_length=24, min_length=24)
    generator = og.Generator(model, parameters)
    generator.append_tokens(np.array(prompt, np.int32))
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()

models = [og.Model(folder) for folder in sys.argv[1:]]
print(json.dumps([[tokens(model, prompt) for prompt in ([5, 9, 33, 71], list(range(7, 21)))] for model in models]))
"""


def replies(folder):
    with api.Conversation(folder) as conversation:
        return [conversation.ask(turn, max_tokens=8).text for turn in TURNS]


def test_openvinos_cpu_device_gives_the_originals_tokens_over_two_turns(openvino_python, out):
    api.set_up_target("intel-npu", python=openvino_python)
    report = api.compile_model(CHAT, out, target="intel-npu", options={"device_type": "CPU"})
    assert (report.verification.status, report.verification.method) == ("passed", "outputs")
    assert (report.placement.partitions, report.placement.device) == (1, "OpenVINO CPU device")
    expected = replies(CHAT)
    assert replies(report.folder) == expected
    program = [openvino_python, f"{report.folder}/usage/run.py", "--max-tokens", "8", *TURNS]
    printed = subprocess.run(program, capture_output=True, encoding="utf-8", timeout=200, check=True).stdout
    assert printed == "".join(f"{reply}\n" for reply in expected)


@pytest.mark.windows
@pytest.mark.skipif(
    sys.platform != "win32" or not find_spec("onnxruntime_ep_openvino") or bool(find_chips()),
    reason="needs the Windows build of Intel's plugin, on a PC with no NPU",
)
def test_the_npus_compiler_takes_it_and_the_result_is_not_green(out):
    report = api.compile_model(CHAT, out, target="intel-npu")
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)
    assert (report.verification.status, report.verification.method, tone(report)) == ("not_run", "simulated", "warning")
    with pytest.raises(api.WorkbenchError, match="This PC has no Intel NPU"):
        api.ask(report.folder, "Hello")
    original, packaged = json.loads(run_python(NPU_STEPS_ON_THE_CPU, CHAT, report.folder).splitlines()[-1])
    assert packaged == original


def test_a_part_for_intel_is_not_failed_by_a_runtime_that_cannot_load_it(tmp_path, openvino_python):
    source, options = multi_modal(tmp_path / "phi", "phi3v"), {"device_type": "CPU"}
    report = api.compile_model(source, tmp_path, parts={"vision": "intel-npu"}, options=options, python=openvino_python)
    assert (report.status, report.verification.status) == ("done", "not_run")
    assert "cannot mix this provider with parts on the CPU" in report.verification.reason
    assert [(each.name, each.problem) for each in report.verification.outputs] == [("vision: image_features", None)]
