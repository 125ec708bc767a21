"""Find the input that a branch depends on, where that is a setting such as a sample rate."""

import onnx_ir as ir

from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec
from workbench.graph.transforms.values import reach, small_constant
from workbench.graph.transforms.work import elements_of
from workbench.records.request.remedy import Remedy

_LONGEST_CONDITION = 60


def setting_of(branch: ir.Node) -> tuple[str, Remedy] | None:
    """For an If that one number among the model's inputs decides: that input's name, and the remedy that fixes it."""
    values = reach(branch.inputs, _read_for_their_content, _LONGEST_CONDITION)
    settings = [value for value in values if value.is_graph_input() and not value.is_initializer()]
    if len(values) > _LONGEST_CONDITION or not settings or any(elements_of(value) != 1 for value in settings):
        return None
    name = settings[0].name or ""
    remedy = Remedy(
        "Fix the input…",
        f"Fix {name} at the value that your app uses, so that only that branch remains.",
        open_step=Step("pre", format_spec("drop", {"on": name})),
        proposal=_compared_with(values) or "1",
    )
    return name, remedy


def _read_for_their_content(value: ir.Value) -> list[ir.Value | None]:
    node = value.producer()
    return [] if node is None or node.op_type in ("Shape", "Size") else list(node.inputs)


def _compared_with(values: list[ir.Value]) -> str | None:
    producers = (value.producer() for value in values)
    comparisons = (node for node in producers if node and node.op_type.endswith("Equal"))
    constants = (small_constant(value) for node in comparisons for value in node.inputs)
    return next((f"{float(each.item()):.12g}" for each in constants if each is not None and each.size == 1), None)
