"""Read what an already compiled model was built for."""

import onnx_ir as ir

from workbench.model.description import CompiledFor
from workbench.targets.registry import QNN, TARGETS

CONTEXT_OP = "EPContext"


def compiled_for(model: ir.Model) -> CompiledFor | None:
    contexts = [node for node in model.graph.all_nodes() if node.op_type == CONTEXT_OP]
    if not contexts:
        return None
    text = contexts[0].attributes.get_string
    provider = text("source") or "an unknown provider"
    chip = _snapdragon(model) if provider == QNN else text("hardware_architecture")
    return CompiledFor(provider, chip or None, text("ep_sdk_version") or None, len(contexts))


def _snapdragon(model: ir.Model) -> str | None:
    match model.metadata_props.get(f"ep_compatibility_info.{QNN}", "").split(":"):
        case ["v2", _backend, _sdk, _api, architecture, soc, *_]:
            known = (target.label for target in TARGETS.values() if target.options.get("soc_model") == soc)
            return f"{next(known, f'SoC model {soc}')} (HTP v{architecture})"
    return None
