import pytest

from workbench.targets import default
from workbench.targets.hardware import Chip, linux_npus, windows_npu
from workbench.targets.status import TargetStatus
from workbench.worker.pool import WorkerPool


def with_chips(monkeypatch, *targets):
    monkeypatch.setattr(default, "find_chips", lambda: [Chip(target, "a chip") for target in targets])


@pytest.mark.parametrize(
    ("chips", "target"),
    [
        ((), "snapdragon-x-elite"),
        (("nvidia-rtx",), "snapdragon-x-elite"),
        (("snapdragon-x2-elite",), "snapdragon-x2-elite"),
    ],
)
def test_no_worker_is_needed_unless_there_is_an_intel_or_amd_npu(monkeypatch, chips, target):
    with_chips(monkeypatch, *chips)
    monkeypatch.setattr(default, "check_target", None)
    assert default.default_target(pool=None) == (target, "")


def test_an_npu_that_is_ready_is_the_default(monkeypatch):
    with_chips(monkeypatch, "nvidia-rtx", "intel-npu")
    ready = TargetStatus(id="intel-npu", label="", provider="", ready=True)
    assert default.choose_default(lambda _: ready) == ("intel-npu", "")


def test_an_npu_without_its_provider_gives_a_notice(monkeypatch):
    with_chips(monkeypatch, "amd-npu")
    with WorkerPool() as pool:
        target, notice = default.default_target(pool)
    assert target == "snapdragon-x-elite"
    assert "AMD Ryzen AI NPU is not ready" in notice
    assert "Ryzen AI Software" in notice


@pytest.mark.parametrize(
    ("hardware_id", "processor", "target"),
    [
        (r"PCI\VEN_8086&DEV_643E", "", "intel-npu"),
        (r"pci\ven_1022&dev_17f0&rev_10", "", "amd-npu"),
        (r"ACPI\QCOM0D0A", "Snapdragon(R) X Elite - X1E80100 - Qualcomm(R) Oryon(TM) CPU", "snapdragon-x-elite"),
        (r"ACPI\QCOM0D0A", "Snapdragon(R) X 10-core X1P64100 @ 3.40 GHz", "snapdragon-x-elite"),
        (r"ACPI\QCOM0D0A", "Snapdragon(R) X - X126100 - Qualcomm(R) Oryon(TM) CPU", "snapdragon-x-elite"),
        (r"ACPI\VEN_QCOM&DEV_0FF0", "Snapdragon(R) X2 Elite - X2E88100 - Qualcomm Oryon", "snapdragon-x2-elite"),
        (r"ACPI\QCOM068A", "Snapdragon (TM) 8cx Gen 3 @ 3.0 GHz", None),
        ("", "", None),
    ],
)
def test_windows_drivers_name_their_target(hardware_id, processor, target):
    chip = windows_npu({"MatchingDeviceId": hardware_id, "DriverDesc": "NPU", "DriverVersion": "1.2"}, processor)
    assert chip == (target and Chip(target, "NPU", "1.2"))


def test_linux_accelerators_name_their_target(tmp_path):
    for index, (vendor, model) in enumerate([("0x1da3", "0x1020"), ("0x8086", "0x7d1d")]):
        (device := tmp_path / f"accel{index}" / "device").mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "device").write_text(f"{model}\n")
    assert list(linux_npus(tmp_path)) == [Chip("intel-npu", "NPU 8086:7d1d")]
    assert list(linux_npus(tmp_path / "absent")) == []
