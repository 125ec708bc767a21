import json
import os
from pathlib import Path

import msgspec
import pytest

import workbench as api
from workbench.base.errors import WorkbenchError
from workbench.records.report.usage import fill_slots
from workbench.stages.handoff.opening import loading_for
from workbench.stages.handoff.programs import usage_lines
from workbench.targets.choice import TargetChoice, check_options
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import Origin

INTEL, AMD, NVIDIA = (TARGETS[name] for name in ("intel-npu", "amd-npu", "nvidia-rtx"))


@pytest.mark.parametrize(
    ("target", "cache_of"),
    [
        (AMD, lambda options: options["cache_dir"]),
        (NVIDIA, lambda options: options["nv_runtime_cache_path"]),
    ],
)
def test_each_use_of_a_provider_has_a_new_cache_in_the_jobs_scratch(tmp_path, target, cache_of):
    first, second = (Path(cache_of(TargetChoice(target, {}).provider(tmp_path).options)) for _ in range(2))
    assert first != second
    assert first.parent == second.parent == tmp_path


def test_the_users_openvino_properties_are_kept(tmp_path):
    options = {"device_type": "gpu.1", "load_config": '{"GPU": {"NUM_STREAMS": "2"}}'}
    spec = TargetChoice(INTEL, options, simulated=True).provider(tmp_path)
    properties = json.loads(spec.options["load_config"])["GPU"]
    assert (properties["NUM_STREAMS"], properties["NPU_COMPILE_LOG_LEVEL"]) == ("2", "LOG_INFO")
    assert spec.options["device_type"] == "GPU.1"


@pytest.mark.parametrize("text", ["config.json", "{NPU: {}}", '{"NPU": 1}', "[]"])
def test_a_load_config_that_is_not_json_by_device_is_refused(text):
    with pytest.raises(WorkbenchError, match="load_config"):
        check_options(TargetChoice(INTEL, {"load_config": text}), {})


def test_a_cache_of_the_users_own_is_used_with_a_warning(tmp_path):
    choice = TargetChoice(AMD, {"cacheDir": "mine"})
    assert choice.provider(tmp_path).options == {"cacheDir": os.path.abspath("mine")}  # the worker's folder is another
    assert loading_for(choice, {}, {}).options == {"cacheDir": "mine"}
    assert "stale cache" in check_options(choice, {})[0]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize(
    "origin", [None, Origin("built_in"), Origin("library", "C:\\a'b.dll"), Origin("windows_ml", "x")]
)
def test_usage_is_python_that_keeps_its_paths(target, origin):
    model = "C:\\new\\it's é_ctx.onnx"
    template = usage_lines(loading_for(TargetChoice(target, origin=origin), {}, {}), [model])
    code = compile(fill_slots(template, repr), "usage", "exec")
    assert model in code.co_consts


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "not quantized"),
        ({"operators": {"DequantizeLinear": 2, "Conv": 1}}, ""),
        ({"operators": {"DequantizeLinear": 1, "DynamicQuantizeLinear": 1}}, "uses DynamicQuantizeLinear"),
        ({"operators": {"MatMulNBits": 1}, "opsets": {"com.ryzenai": 1}}, "RyzenAI provider"),
    ],
)
def test_only_amd_asks_for_quantization(sample, changes, words):
    description = msgspec.structs.replace(api.inspect_model(sample), **changes)
    facts = description.operators, description.opsets
    advice = {target.id: text for target in TARGETS.values() if (text := target.backend.advice(*facts))}
    assert list(advice) == (["amd-npu", "amd-ryzen-7040"] if words else [])
    assert words in advice.get("amd-npu", "")
