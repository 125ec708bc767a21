"""Which runtimes load a compiled model."""

from collections.abc import Mapping
from pathlib import Path

import onnx_ir as ir

from workbench.stages.compile.unit import CompileUnit
from workbench.targets.compiled import CONTEXT_OP, compiled_for
from workbench.targets.versions import numbers, release

_IR_VERSION_TAG = 0x08
_LEAST_IR_VERSION = 7
# What a back end's `least_runtime` reads, and the opset for which it has the CPU's kernels too.
_OLD_IR_VERSION, _OLD_OPSET, _OLD_KERNELS = 13, 25, 21


def keep_ir_version(output: Path, source_version: int) -> None:
    """The runtime stamps its own IR version on what it writes, and every older runtime would refuse that.

    The version is the file's first field, so one byte changes.
    """
    wanted = max(source_version, _LEAST_IR_VERSION)
    with output.open("r+b") as file:
        head = file.read(2)
        if len(head) == 2 and head[0] == _IR_VERSION_TAG and wanted < head[1] < 0x80:
            file.seek(1)
            file.write(bytes([wanted]))


def least_versions(unit: CompileUnit, compiled: ir.Model, used: Mapping[str, str]) -> dict[str, str]:
    """`used` are the versions that compiled it. Where nothing older is known to load it, they are the least too."""
    backend, built = unit.choice.backend, compiled_for(compiled)
    sdk, least = backend.sdk, {"onnxruntime": used["onnxruntime"]}
    if backend.least_runtime and _suits_old_runtimes(compiled):
        least["onnxruntime"] = min(backend.least_runtime, used["onnxruntime"], key=numbers)
    version = release(built.sdk or used.get(sdk.name, "")) if built and sdk else ""
    if sdk and version:
        least[sdk.name] = version
        if backend.package and version in sdk.releases:
            least[backend.package] = sdk.releases[version]
    elif built and "provider" in used:
        least["provider"] = used["provider"]
    return least


def _suits_old_runtimes(model: ir.Model) -> bool:
    on_cpu = {node.domain for node in model.graph.all_nodes() if node.op_type != CONTEXT_OP}
    opset = _OLD_KERNELS if on_cpu else _OLD_OPSET
    return model.ir_version <= _OLD_IR_VERSION and on_cpu <= {""} and model.opset_imports.get("", 0) <= opset
