"""The chips that a model can be compiled for."""

from msgspec import Struct

from workbench.errors import UsageError

QNN = "QNNExecutionProvider"
OPENVINO = "OpenVINOExecutionProvider"
VITIS_AI = "VitisAIExecutionProvider"
TENSORRT_RTX = "NvTensorRTRTXExecutionProvider"
CPU = "CPUExecutionProvider"
FALLBACK_TARGET = "snapdragon-x-elite"


class Target(Struct, frozen=True):
    id: str
    label: str
    provider: str
    options: dict[str, str] = {}
    needs_fit: bool = False

    @property
    def is_npu(self) -> bool:
        return self.provider != CPU


def _snapdragon(target_id: str, label: str, soc_model: str, htp_arch: str) -> Target:
    # The default precision has changed between QNN releases, so it is always set.
    options = {"soc_model": soc_model, "htp_arch": htp_arch, "enable_htp_fp16_precision": "1"}
    return Target(target_id, label, QNN, options, needs_fit=True)


TARGETS = {
    target.id: target
    for target in (
        _snapdragon("snapdragon-x-elite", "Snapdragon X Elite", "60", "73"),
        _snapdragon("snapdragon-x2-elite", "Snapdragon X2 Elite", "88", "81"),
        Target("intel-npu", "Intel NPU", OPENVINO, {"device_type": "NPU"}, needs_fit=True),
        Target("amd-npu", "AMD Ryzen AI NPU", VITIS_AI, needs_fit=True),
        Target("nvidia-rtx", "NVIDIA RTX GPU", TENSORRT_RTX),
        Target("cpu", "CPU", CPU),
    )
}


def find_target(target_id: str) -> Target:
    if target_id.lower() not in TARGETS:
        raise UsageError(f"There is no target {target_id!r}.", f"Choose one of: {', '.join(TARGETS)}.")
    return TARGETS[target_id.lower()]
