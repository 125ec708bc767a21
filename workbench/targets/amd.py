"""AMD's Ryzen AI NPUs, through Vitis AI."""

import os
from collections.abc import Collection, Mapping

from workbench.graph.number_formats import BFLOAT16, NumberFormat
from workbench.targets.backend import Backend, Objection, QdqForm, Target

_FIRST_GENERATION = "DEV_1502"
_XCLBIN = ("voe-4.0-win_amd64", "xclbins", "phoenix", "4x4.xclbin")
_RYZEN_AI_DOMAIN = "com.ryzenai"
_OTHER_QUANTIZATION = ("DynamicQuantizeLinear", "MatMulNBits", "MatMulInteger", "QLinearConv", "QLinearMatMul")


class Amd(Backend):
    provider = "VitisAIExecutionProvider"
    genai_name = "VitisAI"
    pci_id = 0x1022
    own_python = "the conda environment that AMD's Ryzen AI Software installs"
    needs = "an AMD Ryzen AI processor with AMD's NPU driver"
    qdq_form = QdqForm(signed=True, per_channel=False)
    cache_keys = ("cache_dir", "cacheDir")

    def targets(self) -> list[Target]:
        general = Target("amd-npu", "AMD Ryzen AI NPU", self)
        first = Target(
            "amd-ryzen-7040", "AMD Ryzen 7040 and 8040 NPU", self, {"target": "X1"}, generation_of=general.id
        )
        return [general, first]

    def find_chip(self, hardware_id: str, processor: str) -> Target | None:
        found = super().find_chip(hardware_id, processor)
        return self.targets()[1] if found and _FIRST_GENERATION in hardware_id.upper() else found

    def options_in_effect(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        options = super().options_in_effect(target, given)
        installation = os.environ.get("RYZEN_AI_INSTALLATION_PATH")
        if target.generation_of and installation and os.path.isfile(os.path.join(installation, *_XCLBIN)):
            options.setdefault("xclbin", os.path.join(installation, *_XCLBIN))
        return options

    def objection_to(self, scheme: str, *, is_transformer: bool) -> Objection | None:
        if not is_transformer:
            return None if scheme == "w8a8" else Objection("AMD documents w8a8 for a convolutional model.", False)
        if scheme == "w8a8":
            return Objection("AMD's NPU takes a transformer only with 16-bit activations, so not in w8a8.", True)
        return Objection(
            "Float is the safest form of a transformer for AMD's NPU. Its documents and tools disagree on the "
            "quantized one, and its compiler is reported to abort on some.",
            False,
        )

    def number_format(self, device_kind: str) -> NumberFormat:
        return BFLOAT16

    def advice(self, operators: Collection[str], domains: Collection[str]) -> str:
        if _RYZEN_AI_DOMAIN in domains:
            return (
                "This model was prepared for AMD's RyzenAI provider. This target uses another, VitisAI, "
                "which may crash on it: compile the original model instead."
            )
        if other := next((op for op in _OTHER_QUANTIZATION if op in operators), None):
            return (
                "AMD's NPU wants a model quantized statically, with QuantizeLinear and DequantizeLinear pairs. "
                f"This one uses {other}, which is likely to stay on the CPU. Give the float model, with --quantize."
            )
        if "DequantizeLinear" in operators:
            return ""
        return (
            "This model is not quantized. Ryzen AI 300 and later convert it to bfloat16; the NPUs of Ryzen 7040 and "
            "8040 take only 8-bit quantized convolutional models. Make one with --quantize."
        )
