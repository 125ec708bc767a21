"""Intel's NPUs, through OpenVINO. Its `device_type` can choose a GPU or the CPU instead."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.targets.backend import Backend, Explanation, ProgramParts, QdqForm, Target, TinyPartition
from workbench.targets.intel.chat_layout import OpenVinoLayout
from workbench.targets.intel.properties import DEVICE, read_properties
from workbench.targets.intel.simulator import IntelSimulator
from workbench.worker.messages.providers import Origin, Provider

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.rewrites.rewrite import Rewrite

_GENERAL = "intel-npu"
_PLATFORM = "npu_platform"
"""An option of ours, which never reaches the provider."""
_GENERATIONS = {
    "4000": ("intel-core-ultra-200v", "Intel Core Ultra 200V"),
    "5010": ("intel-core-ultra-3", "Intel Core Ultra Series 3"),
    "5020": ("intel-core-3", "Intel Core Series 3"),
    "6010": ("intel-core-ultra-4", "Intel Core Ultra Series 4"),
}
_WITHOUT_A_VIRTUAL_DEVICE = {"3720": "Intel Core Ultra Series 1 and 200H"}
_NO_CAUSE = ("Compilation failed", "Failed to create a valid MLIR module for the IR model")
_README = """\
Intel calls a build made without the device fit for development only, and a build loads only on the NPU and under the
OpenVINO that it was made for. So ship the fitted model too: the loader compiles it wherever the build does not load."""


class Intel(Backend):
    provider = "OpenVINOExecutionProvider"
    genai_name = "OpenVINO"
    pci_id = 0x8086
    package = "onnxruntime-ep-openvino"
    nuget = {"Intel.ML.OnnxRuntime.EP.OpenVINO": "1.8.1"}  # noqa: RUF012
    library = "onnxruntime_providers_openvino_plugin"
    own_python = "an environment that holds onnxruntime-openvino"
    needs = "an Intel Core Ultra with Intel's NPU driver"
    least_runtime = "1.28"
    ships_fitted = True

    simulator = IntelSimulator()
    stateful_layout = OpenVinoLayout()
    tiny_partition = TinyPartition(nodes=8, elements=2**18, share=0.05)
    qdq_form = QdqForm(caveat="Intel's compiler takes this QDQ form, but it was never run on an {label}.")

    def targets(self) -> list[Target]:
        generations = (
            Target(target_id, label, self, {DEVICE: "NPU", _PLATFORM: platform}, generation_of=_GENERAL)
            for platform, (target_id, label) in _GENERATIONS.items()
        )
        return [Target(_GENERAL, "Intel NPU", self, {DEVICE: "NPU"}), *generations]

    def options_in_effect(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        options = super().options_in_effect(target, given)
        return options | {DEVICE: options[DEVICE].upper()}

    def shipped_options(self, options: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in options.items() if key != _PLATFORM}

    def check(self, options: Mapping[str, str]) -> None:
        read_properties(options)

    def worker_provider(self, options: dict[str, str]) -> Provider:
        return replace(
            super().worker_provider(self.shipped_options(options)),
            kind=options[DEVICE],
            device_option=DEVICE,
            vendor="workbench.worker.vendors.intel",
            generation=options.get(_PLATFORM, ""),
        )

    def device_name(self, kind: str) -> str:
        return kind if kind == self.kind else f"OpenVINO {kind} device"

    def names_a_cache(self, options: Mapping[str, str]) -> bool:
        """It has none otherwise, so a job makes it none."""
        return "cache_dir" in options or "CACHE_DIR" in options.get("load_config", "")

    def rewrites(self) -> Sequence["Rewrite"]:
        from workbench.targets.intel.rewrites import REWRITES

        return REWRITES

    def repairs(self) -> Sequence["Rewrite"]:
        from workbench.targets.intel.rewrites import REPAIRS

        return REPAIRS

    def why_no_device(self) -> str:
        return (
            f"This provider compiles only on the device, and needs {self.needs}. "
            f"The plugin {self.package}, from 1.8, compiles for the NPU on any x64 PC."
        )

    def why_not_here(self) -> str:
        if sys.platform == "win32":
            return ""
        return (
            "Intel ships its NPU compiler only in the Windows build of its plugin. "
            f"Compile on any Windows PC; here it takes {self.needs}."
        )

    def hide_cpu_nodes(self, model: "ir.Model", device_kind: str) -> "ir.Model | None":
        from workbench.graph.transforms.on_cpu import kept
        from workbench.graph.transforms.shapes import infer_shapes
        from workbench.targets.intel.hiding import hide_nodes
        from workbench.targets.intel.refusals import unfit_nodes, with_inner_nodes

        model = model.clone()
        infer_shapes(model)
        nodes = unfit_nodes(model, for_npu=device_kind == self.kind)
        nodes |= {node for node in model.graph if any(map(kept, with_inner_nodes(node)))}
        if not nodes:
            return None
        hide_nodes(model, nodes)
        return model

    def reveal_cpu_nodes(self, compiled: Path) -> None:
        from workbench.targets.intel.hiding import reveal_nodes

        reveal_nodes(compiled)

    def chip_of(self, model: "ir.Model", context: "ir.Node") -> str | None:
        found = re.search(r"npu=(\d+)", model.metadata_props.get(f"ep_compatibility_info.{self.provider}", ""))
        if not found:
            return None
        labels = {platform: label for platform, (_, label) in _GENERATIONS.items()} | _WITHOUT_A_VIRTUAL_DEVICE
        return f"{labels.get(found[1], 'an Intel NPU')} (NPU {found[1]})"

    def explain_refusal(self, node: "ir.Node", words: str) -> Explanation:
        from workbench.targets.intel.refusals import explain_refusal

        return explain_refusal(node)

    def failure_words(self, message: str, log: str) -> str:
        last = message.strip().rpartition("\n")[2].strip().removeprefix("-- ")
        logged = re.search(r"\[ERROR\] \S+ \[vpux-compiler\] (.+)", log)
        if logged and last in _NO_CAUSE:
            last = logged[1].strip()
        last = re.sub(r"must be .*, but got", "cannot be", last)  # in place of a list of every type that it takes
        return re.sub(r"^.*\.(h|cc|cpp):\d+ - ", "", last)

    def program_parts(self, origin: Origin, requires: Mapping[str, str]) -> ProgramParts:
        return ProgramParts(readme=_README)
