"""Describe a model as it is, and as the user's edits would leave it."""

from pathlib import Path

import onnx_ir as ir
from msgspec.structs import replace

from workbench.base.files import shown
from workbench.graph.kv_cache.detect import find_cache
from workbench.graph.model import summary
from workbench.graph.model.description import Description, Dimension, VariantInfo
from workbench.graph.model.dimensions import list_dimensions
from workbench.graph.model.signature import input_infos, tensor_info
from workbench.graph.model.source import Source
from workbench.graph.transforms.apply import apply_edits
from workbench.graph.transforms.edits import Edits
from workbench.stages.handoff.manifest import read_manifest
from workbench.targets.compiled import compiled_for
from workbench.worker.messages.providers import Provider


def describe(source: Source, edits: Edits | None = None) -> Description:
    """With edits, `dimensions` still lists those that the edits fix, so that they can be changed again."""
    return describe_model(source.open(), source, edits)


def describe_package(folder: Path) -> list[Description]:
    """Each component, by its variant for the CPU if it has one: that shows the operators, as a build does not."""
    descriptions = []
    for name, component in read_manifest(folder).components.items():
        variants = tuple(VariantInfo(name, key, each.ep, each.path(key)) for key, each in component.variants.items())
        variant = next((each for each in variants if each.provider == Provider.name), variants[0])
        found = describe(Source(folder / variant.file, folder))
        descriptions.append(replace(found, variant=variant, variants=variants))
    return descriptions


def describe_model(model: ir.Model, source: Source, edits: Edits | None) -> Description:
    """It makes the edits in the model that it is given."""
    dimensions = _edit(model, source, edits)
    return Description(
        path=shown(source.content) if isinstance(source.content, Path) else "",
        inputs=input_infos(model),
        outputs=tuple(map(tensor_info, model.graph.outputs)),
        dimensions=dimensions,
        nodes=sum(1 for _ in model.graph.all_nodes()),
        operators=summary.count_operators(model),
        opsets={domain or "ai.onnx": version for domain, version in model.opset_imports.items()},
        precision=summary.precision(model),
        weight_bytes=summary.weight_bytes(model),
        weight_files=summary.weight_files(model),
        producer=_producer(model),
        compiled=compiled_for(model),
        cache=find_cache(model),
    )


def open_dimensions(source: Source, edits: Edits | None) -> tuple[Dimension, ...]:
    """Quicker than a whole description."""
    return _edit(source.open(), source, edits)


def _edit(model: ir.Model, source: Source, edits: Edits | None) -> tuple[Dimension, ...]:
    if edits is None:
        return list_dimensions(input_infos(model), source.folder, model.metadata_props)
    return apply_edits(model, edits, source.folder, propose=False).dimensions


def _producer(model: ir.Model) -> str:
    return f"{model.producer_name or ''} {model.producer_version or ''}".strip()
