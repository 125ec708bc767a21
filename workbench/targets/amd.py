"""AMD's Ryzen AI NPUs, through Vitis AI."""

from collections.abc import Collection

from workbench.graph.number_formats import BFLOAT16, NumberFormat
from workbench.targets.backend import Backend, QdqForm, Target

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
        return [Target("amd-npu", "AMD Ryzen AI NPU", self)]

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
