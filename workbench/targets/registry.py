"""The chips that a model can be compiled for."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.base.errors import UsageError
from workbench.targets.amd import Amd
from workbench.targets.backend import Backend, Target
from workbench.targets.cpu import Cpu
from workbench.targets.intel.backend import Intel
from workbench.targets.nvidia import Nvidia
from workbench.targets.qualcomm.backend import Qualcomm

FALLBACK_TARGET = "snapdragon-x-elite"
"""Stored requests leave it out, so it cannot change."""

BACKENDS: dict[str, Backend] = {each.provider: each for each in (Qualcomm(), Intel(), Amd(), Nvidia(), Cpu())}
_VENDORS_OWN = {target.id: target for backend in BACKENDS.values() for target in backend.targets()}
_ANY = replace(
    _VENDORS_OWN["snapdragon-x"],
    id="any-npu",
    label="Any Windows PC",
    others=tuple(_VENDORS_OWN[each] for each in ("intel-npu", "amd-npu", "nvidia-rtx", "cpu")),
)
TARGETS = {_ANY.id: _ANY, **_VENDORS_OWN}


def find_target(target_id: str) -> Target:
    if target_id.lower() not in TARGETS:
        raise UsageError(f"There is no target {target_id!r}.", f"Choose one of: {', '.join(TARGETS)}.")
    return TARGETS[target_id.lower()]


def target_label(target_id: str) -> str:
    """A stored report may name a target that this version lacks."""
    return TARGETS[target_id].label if target_id in TARGETS else target_id


def titled(versions: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each version with the title of its part."""
    titles = {"onnxruntime": "ONNX Runtime", "provider": "The provider", "driver": "The driver"}
    titles |= {each.sdk.name: each.sdk.title for each in BACKENDS.values() if each.sdk}
    return [(titles.get(name, name), version) for name, version in versions.items()]
