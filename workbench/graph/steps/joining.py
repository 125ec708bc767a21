"""Join another model before or after this one.

Tensors of the same name are connected; where no name matches, the first output feeds the first input.
"""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.signature import fed_inputs
from workbench.graph.steps.editor import Dim, Editor
from workbench.graph.steps.opsets import changed_nodes, raise_ir_version, raise_opset
from workbench.graph.transforms.functions import inline_functions
from workbench.graph.transforms.surgery import Names, all_values, take_contents

Link = tuple[ir.Value, ir.Value]
"""A tensor, and the input that it feeds."""


def join(graph: Editor, other: ir.Model) -> str:
    model = graph.model
    _reconcile_opsets(graph, other)
    graph.names = Names(model.graph)
    first, second = (other, model) if graph.side == "pre" else (model, other)
    links = _links(graph, first.graph, fed_inputs(second.graph))
    fed = {target for _, target in links}
    # A mask, say, that both models read.
    shared = _by_name(fed_inputs(first.graph), [value for value in fed_inputs(second.graph) if value not in fed])
    for source, target in links + shared:
        _check(graph, source, target)
    done = ", ".join(f"{source.name} feeds {target.name}" for source, target in links)

    inputs, outputs = _signature(first.graph, second.graph, links, shared)
    original_names = {value: str(value.name) for value in (*inputs, *outputs)}
    _carry_dimensions(graph, second, links + shared)
    _move(other, graph)
    for source, target in links + shared:
        target.replace_all_uses_with(source, replace_graph_outputs=True)
    defaults = [value for value in model.graph.inputs if value.is_initializer()]
    model.graph.inputs[:] = inputs + defaults
    sources = {target: source for source, target in links + shared}
    model.graph.outputs[:] = dict.fromkeys(sources.get(value, value) for value in outputs)
    _restore_names(graph, original_names)
    return f"joined {'before' if graph.side == 'pre' else 'after'} the model; {done}"


def _reconcile_opsets(graph: Editor, other: ir.Model) -> None:
    model = graph.model
    inline_functions(other, keep_origins=False)
    for domain, version in list(other.opset_imports.items()):
        own = model.opset_imports.setdefault(domain, version)
        if not changed_nodes(other, domain, own):
            continue
        if domain == "":
            raise_opset(model, version)
            raise_opset(other, own)
        elif changed_nodes(model, domain, version):
            raise WorkbenchError(
                f"{graph.label} uses version {version} of the {domain} operators, and the model version {own}.",
                "Export both with the same version.",
            )
        else:
            model.opset_imports[domain] = version
    raise_ir_version(model, max(other.ir_version, 4))


def _links(graph: Editor, first: ir.Graph, inputs: list[ir.Value]) -> list[Link]:
    if not inputs:
        raise WorkbenchError(f"{graph.label} cannot be joined: the second model has no input.", "Give it one.")
    shared = {value.name for value in fed_inputs(first)}
    target = next((value for value in inputs if value.name not in shared), inputs[0])
    return _by_name(first.outputs, inputs) or [(first.outputs[0], target)]


def _by_name(sources: Sequence[ir.Value], targets: list[ir.Value]) -> list[Link]:
    named = {value.name: value for value in sources}
    return [(named[target.name], target) for target in targets if target.name in named]


def _check(graph: Editor, source: ir.Value, target: ir.Value) -> None:
    types_agree = source.type is None or target.type is None or source.type == target.type
    if not (types_agree and graph.shapes_agree(graph.shape(source), graph.shape(target))):
        raise WorkbenchError(
            f"{graph.label} does not fit: {target.name} expects {graph.describe(target)}, "
            f"but {source.name} is {graph.describe(source)}.",
            "Tensors are connected by name, or else first to first. A rename or cast step can make them agree.",
        )


def _signature(
    first: ir.Graph, second: ir.Graph, links: list[Link], shared: list[Link]
) -> tuple[list[ir.Value], list[ir.Value]]:
    """What one model brings takes the place of what it is connected to in the other."""

    def spliced(values: Sequence[ir.Value], gone: set[ir.Value], new: Sequence[ir.Value]) -> list[ir.Value]:
        place = next(place for place, value in enumerate(values) if value in gone)
        return [*values[:place], *new, *(value for value in values[place:] if value not in gone)]

    inputs = spliced(fed_inputs(second), {target for _, target in links + shared}, fed_inputs(first))
    return inputs, spliced(list(first.outputs), {source for source, _ in links}, list(second.outputs))


def _carry_dimensions(graph: Editor, second: ir.Model, links: list[Link]) -> None:
    """Write the second model's shapes in the sizes that it is now fed, since one name may mean two things."""
    sizes: dict[Dim, Dim] = {}
    for source, target in links:
        for given, wanted in zip(graph.shape(source) or (), graph.shape(target) or (), strict=False):
            if isinstance(wanted, str):
                sizes.setdefault(wanted, given)
    renamed = {str(name): size for name, size in sizes.items() if name != size}
    graph.substitute_dimensions(second, renamed)


def _move(other: ir.Model, graph: Editor) -> None:
    """Move the other model's nodes and weights over, under names of their own."""
    values = [value for value in dict.fromkeys(all_values(other.graph)) if value.name]
    all_nodes = list(other.graph.all_nodes())
    other.graph.inputs.clear()
    nodes, weights = take_contents(other.graph)
    prefix = graph.label.rpartition(".")[0]
    ir.convenience.rename_values(values, [graph.names.fresh(f"{prefix}/{value.name}") for value in values])
    for node in all_nodes:
        node.name = graph.names.fresh(f"{prefix}/{node.name}")
    graph.model.graph.extend(nodes)
    for weight in weights:
        graph.model.graph.register_initializer(weight)


def _restore_names(graph: Editor, original_names: dict[ir.Value, str]) -> None:
    ends = [*graph.inputs, *graph.model.graph.outputs]
    for value in ends:
        if value in original_names and all(end.name != original_names[value] for end in ends):
            graph.rename(value, original_names[value])
