"""From a source and the user's edits to the graph that is compiled, previewed or saved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.base.wording import counted
from workbench.graph.kv_cache.detect import find_cache
from workbench.graph.model.description import CompiledFor
from workbench.graph.model.dimensions import require_settled
from workbench.graph.model.signature import freeze_initializers
from workbench.graph.model.source import Source
from workbench.graph.number_formats import NumberFormat
from workbench.graph.rewrites.rewrite import Rewrite
from workbench.graph.rewrites.run import fit
from workbench.graph.transforms.apply import apply_edits
from workbench.graph.transforms.bfloat16 import WIDENED, widen_bfloat16
from workbench.graph.transforms.edits import Edits
from workbench.graph.transforms.functions import inline_functions
from workbench.graph.transforms.on_cpu import ASKED, keep_on_cpu, nodes_of
from workbench.graph.transforms.origins import origin_of
from workbench.stages.masking import mask_padded_text
from workbench.targets.compiled import compiled_for


@dataclass(frozen=True)
class Fitting:
    """What fitting did to a graph, in terms of the user's own nodes."""

    user_ops: Mapping[str, str]
    """The operator of each of them, by its name."""
    changes: tuple[str, ...] = ()
    declined: Mapping[str, str] = field(default_factory=dict)
    """Why each that needs a rewrite was left alone."""
    fittable: frozenset[str] = frozenset()
    """With fitting off, those that it would have rewritten."""
    has_cache: bool = False
    user_tensors: frozenset[str] = frozenset()
    """The names of the tensors that a further step could use."""
    fused_into: Mapping[str, str] = field(default_factory=dict)
    """Those that run as a part of another."""


@dataclass(frozen=True)
class Prepared:
    model: ir.Model
    fitting: Fitting
    dims: dict[str, int]
    changes: list[str]
    notes: list[str]
    source: Source
    edits: Edits
    proposed: bool = True
    """Whether dimensions without a value took the proposed one."""

    def unfitted(self) -> ir.Model:
        """A new graph with the same edits and dimensions, and none of the rewrites."""
        model = self.source.open()
        applied = apply_edits(model, self.edits, self.source.folder, propose=self.proposed)
        mask_padded_text(model, applied, self.source.folder)
        return model


def prepare(
    source: Source,
    edits: Edits,
    rewrites: Sequence[Rewrite],
    *,
    number_format: NumberFormat | None = None,
    propose: bool = True,
    fixed_shapes: bool = True,
    apply_rewrites: bool = True,
    lacks_bfloat16: bool = False,
    on_cpu: Collection[str] = (),
    on_stage: Callable[[Stage], object] = lambda _: None,
) -> Prepared:
    """With `propose`, a dimension without a value takes the proposed one. With `fixed_shapes`, none may stay open.

    `rewrites`, `number_format` and `lacks_bfloat16` are the target's.
    """
    model = source.open()
    require_uncompiled(compiled_for(model))
    on_stage("edit")
    user_ops = user_operators(model)
    applied = apply_edits(model, edits, source.folder, propose=propose)
    applied.changes += mask_padded_text(model, applied, source.folder)
    if fixed_shapes:
        require_settled(applied.dimensions, applied.dims)
        applied.changes += freeze_initializers(model)
    on_stage("fit")
    has_cache = fixed_shapes and find_cache(model) is not None
    tensors = frozenset(value.name for node in model.graph for value in node.outputs if value.name)
    fitting = fit_graph(model, rewrites, apply=apply_rewrites, number_format=number_format, on_cpu=on_cpu)
    is_fitted = bool(rewrites) and apply_rewrites
    count = widen_bfloat16(model) if lacks_bfloat16 and not is_fitted else 0
    if count:
        applied.changes.append(f"{WIDENED} ({counted(count, 'node')})")
    fitting = replace(fitting, user_ops={**user_ops, **fitting.user_ops}, has_cache=has_cache, user_tensors=tensors)
    return Prepared(
        model, fitting, applied.dims, [*applied.changes, *fitting.changes], applied.notes, source, edits, propose
    )


def require_uncompiled(built: CompiledFor | None) -> None:
    if built:
        raise WorkbenchError(
            f"The model is already compiled, for {built.chip or built.provider}.",
            "Use the original model that it was made from.",
        )


def fit_graph(
    model: ir.Model,
    rewrites: Sequence[Rewrite],
    *,
    apply: bool,
    number_format: NumberFormat | None = None,
    keep_attention: bool = False,
    on_cpu: Collection[str] = (),
) -> Fitting:
    """Rewrite in place or, without `apply`, only find out what would be rewritten. `on_cpu` are the user's names."""
    user_ops = user_operators(model)
    if rewrites:
        inline_functions(model)
    keep_on_cpu(nodes_of(model, on_cpu), ASKED)
    if not rewrites:
        return Fitting(user_ops)
    _require_plain_layout(model)
    if apply:
        result = fit(model, rewrites, number_format=number_format, keep_attention=keep_attention)
        return Fitting(user_ops, result.applied, result.declined)
    fitted = model.clone()
    fit(fitted, rewrites, number_format=number_format, keep_attention=keep_attention)
    return Fitting(user_ops, fittable=frozenset(_replaced(model, fitted)))


def _require_plain_layout(model: ir.Model) -> None:
    """The file does not record the size of its blocks, and a provider may take such a Conv for a plain one."""
    if any(node.domain == "com.microsoft.nchwc" for node in model.graph.all_nodes()):
        raise WorkbenchError(
            "ONNX Runtime's optimiser saved this model for one kind of CPU, with its channels in blocks (NCHWc).",
            "Use the model that it was made from, or save it again from that with ORT_ENABLE_EXTENDED or less.",
        )


def _replaced(model: ir.Model, fitted: ir.Model) -> set[str]:
    left = {node.name for node in fitted.graph.all_nodes()}
    return {origin_of(node) for node in model.graph.all_nodes() if node.name not in left}


def user_operators(model: ir.Model) -> dict[str, str]:
    return {origin_of(node): node.op_type for node in model.graph.all_nodes()}
