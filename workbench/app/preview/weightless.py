"""Make the copy of a model that Netron draws. It runs in a child process: see `drawings.py`."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.app.preview.views import Draw, Drawing, DrawnNode, View
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, format_bytes
from workbench.base.limits import MAX_DRAWN_NODES
from workbench.genai.config.sections import DECODER
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.source import Source
from workbench.graph.model.weights import weightless_proto
from workbench.graph.number_formats import NumberFormat
from workbench.graph.rewrites.rewrite import Rewrite
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.plans.chat.prepare import prepare_decoder
from workbench.plans.chat.stateful.plan import prepare_stateful
from workbench.plans.sources import source_of
from workbench.records.report.report import Place
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, part_targets
from workbench.stages.prepare import prepare
from workbench.targets.chat_layout import ChatLayout
from workbench.targets.choice import TargetChoice
from workbench.targets.compiled import CONTEXT_OP, compiled_for
from workbench.targets.registry import find_target

_LONGEST_TEXT = 4096


def task(_channel: object, task: Draw) -> Drawing:
    return draw(task.view)


def draw(view: View) -> Drawing:
    source = source_of(view.path)
    model, note = source.open(), ""
    is_compiled = compiled_for(model) is not None
    if view.kind == "edited" and not is_compiled:
        model, note = _prepared(source, view.request)
    nodes = list(model.graph.all_nodes())
    if len(nodes) > MAX_DRAWN_NODES:
        raise WorkbenchError(
            f"This graph has {len(nodes):,} nodes, more than the limit of {MAX_DRAWN_NODES:,} for drawing.",
            "Add a cut step, and look at that part in the edited view.",
        )
    for node in nodes:
        _shorten_blobs(node)
    infer_shapes(model)
    knows_places = is_compiled or view.kind == "compiled"
    drawn = [DrawnNode(n.name or "", origin_of(n), _place(n) if knows_places else None) for n in nodes]
    return Drawing(weightless_proto(model).SerializeToString(), drawn, note)


def _prepared(source: Source, request: Request) -> tuple[ir.Model, str]:
    """The graph that a compile would start from, and what the picture does not tell."""
    is_package, fit = makes_package(request), request.compiler.fit
    target = part_targets(request).get(DECODER) if is_package else find_target(request.target)
    try:
        if target:
            rewrites = target.backend.rewrites() if fit else ()
            number_format = TargetChoice(target, request.compiler.options).number_format
            if not is_package:
                fixed = target.backend.needs_fixed_shapes
                prepared = prepare(source, request.edits, rewrites, number_format=number_format, fixed_shapes=fixed)
                return prepared.model, "; ".join(prepared.changes) or "No edit changes this model."
            if target.backend.chat_layout:
                return _prompt_graph(request, target.backend.chat_layout, rewrites, number_format)
            if target.backend.stateful_layout:
                return _stateful_graph(request, TargetChoice(target, request.compiler.options))
        return source.open(), "No edit changes this model."
    except WorkbenchError as error:  # if the edits themselves are at fault, they raise again
        edited = prepare(source, request.edits, (), propose=not is_package, fixed_shapes=False)
        return edited.model, f"Not fitted. {error.message}"


def _prompt_graph(
    request: Request, layout: ChatLayout, rewrites: Sequence[Rewrite], number_format: NumberFormat | None
) -> tuple[ir.Model, str]:
    folder, window = absolute(request.source), request.package.window
    decoder = prepare_decoder(folder, read_config(config_file(folder)), request.package, layout)
    body, fitting = decoder.body(window, rewrites, number_format, apply_rewrites=True)
    return body.model, "; ".join([f"The prompt graph for {window} tokens, after the look-up", *fitting.changes])


def _stateful_graph(request: Request, choice: TargetChoice) -> tuple[ir.Model, str]:
    folder = absolute(request.source)
    decoder, _, _ = prepare_stateful(folder, read_config(config_file(folder)), request, choice)
    return decoder.model, "; ".join(["The decoder that the device compiles", *decoder.fitting.changes])


def _place(node: ir.Node) -> Place:
    return "npu" if node.op_type == CONTEXT_OP else "cpu"


def _shorten_blobs(node: ir.Node) -> None:
    """An embedded context holds the weights in a string attribute."""
    for name, attribute in list(node.attributes.items()):
        if attribute.type == ir.AttributeType.STRING and len(attribute.value or "") > _LONGEST_TEXT:
            node.attributes[name] = ir.AttrString(name, f"({format_bytes(len(attribute.value))}, not loaded)")
