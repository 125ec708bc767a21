"""Where each vendor's provider comes from, and which hardware it drives."""

from msgspec import Struct

from workbench.targets.registry import OPENVINO, QNN, TENSORRT_RTX, VITIS_AI


class Vendor(Struct, frozen=True, kw_only=True):
    kind: str
    """The runtime's name for the type of device."""
    pci_id: int | None = None
    package: str | None = None
    """The plugin's name for pip; its module has underscores for the hyphens."""
    own_python: str = ""
    """Completes "the Python of ...", for a vendor whose build replaces the standard runtime."""
    needs: str = ""

    @property
    def module(self) -> str | None:
        return self.package and self.package.replace("-", "_")


VENDORS = {
    QNN: Vendor(kind="NPU", package="onnxruntime-qnn"),
    OPENVINO: Vendor(
        kind="NPU",
        pci_id=0x8086,
        package="onnxruntime-ep-openvino",
        own_python="an environment that holds onnxruntime-openvino",
        needs="an Intel Core Ultra with Intel's NPU driver",
    ),
    VITIS_AI: Vendor(
        kind="NPU",
        pci_id=0x1022,
        own_python="the conda environment that AMD's Ryzen AI Software installs",
        needs="an AMD Ryzen AI processor with AMD's NPU driver",
    ),
    TENSORRT_RTX: Vendor(
        kind="GPU",
        pci_id=0x10DE,
        package="onnxruntime-ep-nv-tensorrt-rtx",
        needs="a GeForce RTX 30 series or later, with a current NVIDIA driver",
    ),
}
