"""What is known of AMD's NPUs from its documentation. Its compiler is not to be had, so nothing here compiles."""

import numpy as np
import pytest

from tests.models import weights
from tests.support import write_model
from workbench import set_up_target
from workbench.base.errors import WorkbenchError
from workbench.plans.model.one_shape import prepare_for
from workbench.plans.sources import source_of
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.stages.quantize.stage import quantize
from workbench.targets.choice import Setup, TargetChoice, remembered
from workbench.targets.hardware import windows_npu
from workbench.targets.registry import TARGETS

ATTENTION = "a = MatMul(x, w) b = Softmax(a) y = MatMul(b, w)"
CLASSIFIER = "a = MatMul(x, w) y = Softmax(a)"


def quantized(folder, body, scheme):
    source = write_model(folder / "m.onnx", f"g (float[1, 16] x) => (float[1, 16] y) {{ {body} }}", w=weights(16, 16))
    np.savez(folder / "samples.npz", x=np.random.default_rng(0).normal(size=(24, 16)).astype("f"))
    request = Request.of(source=str(source), quantize=scheme, samples=str(folder / "samples.npz"), guard=0)
    with open_context() as context:
        prepared = prepare_for(context, request, source_of(request.source), TargetChoice(TARGETS["amd-npu"]))
        found = quantize(
            context, prepared, request.quantization, request.data, TargetChoice(TARGETS["amd-npu"]), lambda _: None
        )
        return [each.scheme for each in found.record.candidates], " ".join(context.notes)


def test_a_transformer_is_refused_in_w8a8(tmp_path):
    with pytest.raises(WorkbenchError, match="only with 16-bit activations"):
        quantized(tmp_path, ATTENTION, "w8a8")


def test_a_transformer_is_quantized_only_when_the_scheme_is_named(tmp_path):
    for scheme, expected in (("auto", ["float"]), ("w8a16", ["w8a16"])):
        schemes, notes = quantized(tmp_path, ATTENTION, scheme)
        assert schemes == expected
        assert "Float is the safest" in notes


def test_another_model_gets_w8a8(tmp_path):
    assert quantized(tmp_path, CLASSIFIER, "auto")[0] == ["float", "w8a8"]


def test_the_first_generation_is_recognised_and_gets_its_options(tmp_path, monkeypatch):
    chips = [windows_npu({"MatchingDeviceId": rf"PCI\VEN_1022&DEV_{device}"}, "") for device in ("1502", "17F0")]
    assert [chip.target for chip in chips] == ["amd-ryzen-7040", "amd-npu"]
    xclbin = tmp_path / "voe-4.0-win_amd64" / "xclbins" / "phoenix" / "4x4.xclbin"
    xclbin.parent.mkdir(parents=True)
    xclbin.touch()
    monkeypatch.setenv("RYZEN_AI_INSTALLATION_PATH", str(tmp_path))
    options = [TargetChoice(TARGETS[chip.target]).options_in_effect for chip in chips]
    assert options == [{"target": "X1", "xclbin": str(xclbin)}, {}]
    set_up_target("amd-npu", provider_library=xclbin)
    assert remembered("amd-ryzen-7040") == Setup(library=str(xclbin))
