"""Snapdragons, through QNN."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from workbench.base.errors import WorkbenchError
from workbench.targets.backend import Backend, Explanation, ProgramParts, QdqForm, Target, TinyPartition
from workbench.targets.qualcomm.chat_layout import QnnChatLayout
from workbench.targets.qualcomm.emulator import QnnEmulator
from workbench.targets.qualcomm.programs import program_parts
from workbench.targets.qualcomm.simulator import QnnSimulator
from workbench.targets.qualcomm.versions import FIRST_FOR_SEVERAL_CHIPS, QNN
from workbench.targets.versions import is_older
from workbench.worker.messages.providers import Origin, Provider, RunsOn

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.rewrites.rewrite import Rewrite

_CHIP_OPTIONS = ("soc_model", "htp_arch")
_ANY_ARCHITECTURE = "0"
_OWN_LIBRARY = re.compile(r"(lib)?Qnn(Htp|Cpu|Gpu|Saver|Ir)\.(dll|so)")
_COMPILE_ELSEWHERE = "compile on an Intel or AMD PC"


class Qualcomm(Backend):
    provider = "QNNExecutionProvider"
    genai_name = "qnn"
    package = "onnxruntime-qnn"
    nuget = {"Qualcomm.ML.OnnxRuntime.QNN": "2.7.0"}  # noqa: RUF012
    library = "onnxruntime_providers_qnn"
    bundled = True
    lacks_bfloat16 = True
    chip_options = (*_CHIP_OPTIONS, "vtcm_mb", "enable_htp_fp16_precision")
    run_time_options = ("htp_performance_mode", "qnn_context_priority", "rpc_control_latency")
    least_runtime = "1.24.2"
    speed_options = {"htp_performance_mode": "burst", "htp_graph_finalization_optimization_mode": "3"}  # noqa: RUF012

    sdk = QNN
    emulator = QnnEmulator()
    simulator = QnnSimulator()
    chat_layout = QnnChatLayout()
    tiny_partition = TinyPartition(nodes=8, elements=2**18, share=0.05)
    qdq_form = QdqForm(caveat="")

    def targets(self) -> list[Target]:
        chips = (
            self._snapdragon("snapdragon-x-elite", "Snapdragon X Elite", "60", "73"),
            self._snapdragon("snapdragon-x2-elite", "Snapdragon X2 Elite", "88", "81"),
        )
        lists = {key: ",".join(chip.options[key] for chip in chips) for key in _CHIP_OPTIONS}
        return [*chips, Target("snapdragon-x", "Snapdragon X and X2 Elite", self, chips[0].options | lists, chips)]

    def find_chip(self, hardware_id: str, processor: str) -> Target | None:
        generation = re.search(r"\bX([12])[EP]?\d*\b", processor)
        if "QCOM" not in hardware_id.upper() or not generation:
            return None
        return self.targets()[int(generation[1]) - 1]

    def options_in_effect(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        options = super().options_in_effect(target, given)
        if "soc_model" in given:
            for key in {"htp_arch", "vtcm_mb"} - given.keys():
                del options[key]  # it may contradict the user's chip
        return options

    def shipped_options(self, options: Mapping[str, str]) -> dict[str, str]:
        # A session that loads a model refuses a list of chips, and a precision without a chip.
        dropped = (*_CHIP_OPTIONS, "enable_htp_fp16_precision") if "," in options.get("soc_model", "") else ()
        kept = {key: value for key, value in options.items() if key not in dropped}
        return kept if "backend_path" in kept else {"backend_type": "htp", **kept}

    def worker_provider(self, options: dict[str, str]) -> Provider:
        plain = super().worker_provider(options)
        return replace(plain, vendor="workbench.worker.vendors.qualcomm", placement_record="vendor")

    def is_own_library(self, name: str) -> bool:
        return bool(_OWN_LIBRARY.fullmatch(name))

    def rewrites(self) -> Sequence["Rewrite"]:
        from workbench.targets.qualcomm.rewrites.catalogue import REWRITES

        return REWRITES

    def repairs(self) -> Sequence["Rewrite"]:
        from workbench.targets.qualcomm.rewrites.catalogue import REPAIRS

        return REPAIRS

    def refusal_to_build(
        self, target: Target, own_chip: Target | None, runs_on: RunsOn | None
    ) -> WorkbenchError | None:
        """On a device the compiler builds for that device, whatever chip it is asked for."""
        if runs_on != "device" or own_chip is None or own_chip.id == target.id or target.others:
            return None
        return WorkbenchError(
            f"On this {own_chip.label} the compiler builds for that chip alone, "
            f"so it cannot compile for {target.label}.",
            f"Choose the target {own_chip.id}, or {_COMPILE_ELSEWHERE}.",
        )

    def sharing_options(self, *, is_last: bool) -> dict[str, str]:
        return {"ep.share_ep_contexts": "1", "ep.stop_share_ep_contexts": str(int(is_last))}

    def joins_chips(self, versions: Mapping[str, str]) -> bool:
        # An older plugin silently takes a list of chips, and builds for a phone's.
        return QNN.name in versions and not is_older(versions[QNN.name], FIRST_FOR_SEVERAL_CHIPS)

    def require_built_as_asked(self, compiled: "ir.Model", target: Target, options: Mapping[str, str]) -> None:
        built = {architecture for architecture, _ in self._built_for(compiled)} - {_ANY_ARCHITECTURE}
        architectures = {each.options["soc_model"]: each.options["htp_arch"] for each in self.targets()}
        asked = architectures.get(options.get("soc_model", ""))
        if built and asked and built != set(asked.split(",")):
            raise WorkbenchError(
                f"The compiler was asked for {target.label}, and built for {self._chips(compiled)}.",
                f"On a device it builds for that device's own chip. Choose that target, or {_COMPILE_ELSEWHERE}.",
            )

    def chip_of(self, model: "ir.Model", context: "ir.Node") -> str | None:
        return self._chips(model) or None

    def explain_refusal(self, node: "ir.Node", words: str) -> Explanation:
        from workbench.targets.qualcomm.refusals import explain_refusal

        return explain_refusal(node, words) or super().explain_refusal(node, words)

    def blames_a_missing_shape(self, words: str) -> bool:
        return "Cannot get shape" in words

    def explain_crash(self, model: "ir.Model") -> str:
        from workbench.targets.qualcomm.refusals import explain_crash

        return explain_crash(model)

    def program_parts(self, origin: Origin, requires: Mapping[str, str]) -> ProgramParts:
        return program_parts(origin, requires)

    def _chips(self, model: "ir.Model") -> str:
        return " and ".join(self._label(architecture, soc) for architecture, soc in self._built_for(model))

    def _built_for(self, model: "ir.Model") -> list[tuple[str, str | None]]:
        """Each chip's architecture, and its SoC model where the plugin records that."""
        match model.metadata_props.get(f"ep_compatibility_info.{self.provider}", "").split(":"):
            case ["v2", _backend, _sdk, _api, architectures, socs, *_]:
                return list(zip(architectures.split(","), socs.split(","), strict=False))
            case [_backend, _sdk, _api, _blob, architecture, _]:
                return [(architecture, None)]
        return []

    def _label(self, architecture: str, soc: str | None) -> str:
        key, value = ("soc_model", soc) if soc else ("htp_arch", architecture)
        known = (target.label for target in self.targets() if target.options[key] == value)
        return f"{next(known, f'SoC model {soc}' if soc else 'another Snapdragon')} (HTP v{architecture})"

    def _snapdragon(self, target_id: str, label: str, soc_model: str, htp_arch: str) -> Target:
        # The default precision has changed between QNN releases, so it is always set.
        options = {"soc_model": soc_model, "htp_arch": htp_arch, "enable_htp_fp16_precision": "1"}
        options["offload_graph_io_quantization"] = "0"  # or the first and last nodes of a QDQ model stay on the CPU
        options["vtcm_mb"] = "8"  # QNN calls a build optimal only if it records the chip's own size
        return Target(target_id, label, self, options | self.speed_options)
