"""Read what an already compiled model was built for."""

import onnx_ir as ir

from workbench.graph.model.description import CompiledFor
from workbench.targets.backend import Backend
from workbench.targets.registry import BACKENDS
from workbench.targets.shortfall import shortfall_of

CONTEXT_OP = "EPContext"


def compiled_for(model: ir.Model) -> CompiledFor | None:
    contexts = [node for node in model.graph.all_nodes() if node.op_type == CONTEXT_OP]
    if not contexts:
        return None
    text = contexts[0].attributes.get_string
    provider = text("source") or "an unknown provider"
    chip = BACKENDS.get(provider, Backend()).chip_of(model, contexts[0])
    sdk = text("ep_sdk_version") or None
    too_old = shortfall_of(provider, sdk)
    return CompiledFor(provider, chip or None, sdk, len(contexts), str(too_old) if too_old else None)


def context_binaries(model: ir.Model) -> dict[str, list[str]]:
    """Each binary file that the model names, with its graphs: those up to the next node that names a binary."""
    binaries: dict[str, list[str]] = {}
    graphs: list[str] = []
    for attributes in (node.attributes for node in model.graph if node.op_type == CONTEXT_OP):
        if attributes.get_int("main_context", 1):
            is_file = not attributes.get_int("embed_mode", 1)
            graphs = binaries.setdefault(attributes.get_string("ep_cache_context", ""), []) if is_file else []
        graphs.append(attributes.get_string("partition_name", ""))
    return binaries
