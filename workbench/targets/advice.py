"""What to know about a model before a target's compiler spends minutes on it."""

from collections.abc import Collection

from workbench.model.description import Description
from workbench.targets.registry import VITIS_AI, Target

_RYZEN_AI_DOMAIN = "com.ryzenai"
_OTHER_QUANTIZATION = ("DynamicQuantizeLinear", "MatMulNBits", "MatMulInteger", "QLinearConv", "QLinearMatMul")


def before_compiling(target: Target, description: Description) -> str:
    """Empty if there is nothing to say."""
    return "" if description.compiled else advice_on(target, description.operators, description.opsets)


def advice_on(target: Target, operators: Collection[str], domains: Collection[str]) -> str:
    if target.provider != VITIS_AI:
        return ""
    if _RYZEN_AI_DOMAIN in domains:
        return (
            "This model was prepared for AMD's RyzenAI provider. This target uses another, VitisAI, "
            "which may crash on it: compile the original model instead."
        )
    if other := next((op for op in _OTHER_QUANTIZATION if op in operators), None):
        return (
            "AMD's NPU wants a model quantized statically, with QuantizeLinear and DequantizeLinear pairs. "
            f"This one uses {other}, which is likely to stay on the CPU. Quantize the float model with AMD Quark."
        )
    if "DequantizeLinear" in operators:
        return ""
    return (
        "This model is not quantized. Ryzen AI 300 and later convert it to bfloat16; the NPUs of Ryzen 7040 and 8040 "
        "take only 8-bit quantized convolutional models. AMD Quark quantizes one."
    )
