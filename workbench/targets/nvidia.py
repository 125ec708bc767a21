"""NVIDIA's RTX GPUs, through TensorRT for RTX."""

from workbench.targets.backend import Backend, QdqForm, Target


class Nvidia(Backend):
    provider = "NvTensorRTRTXExecutionProvider"
    kind = "GPU"
    genai_name = "NvTensorRtRtx"
    pci_id = 0x10DE
    package = "onnxruntime-ep-nv-tensorrt-rtx"
    needs = "a GeForce RTX 30 series or later, with a current NVIDIA driver"
    qdq_form = QdqForm(signed=True)
    cache_keys = ("nv_runtime_cache_path",)

    def targets(self) -> list[Target]:
        return [Target("nvidia-rtx", "NVIDIA RTX GPU", self)]
