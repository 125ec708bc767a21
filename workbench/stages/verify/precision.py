"""Find the fewest nodes that need more range or digits than the device's number format has."""

from collections.abc import Callable, Collection, Sequence

import onnx_ir as ir

from workbench.base.wording import number_text
from workbench.graph.model.summary import is_quantized
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.work import is_heavy
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.reference import Input
from workbench.stages.verify.simulation import Simulation, open_simulation
from workbench.stages.verify.subject import Subject, first_wrong
from workbench.worker.process import TaskFailed

_MOST_TO_NARROW = 24
"""More overflowing nodes than this are taken as they are."""
_WIDE_MARGIN, _NARROW_MARGIN = 0.25, 0.7
"""Shares of the limits that a cure may leave of the error. Other inputs need room too."""
_MOST_RUNS = 200
_MOST_SECONDS, _MOST_SECONDS_IF_MADE_UP = 60, 10
_MOST_OTHER_INPUTS = 8


class _GaveUp(Exception):
    pass


def precision_fault(
    subject: Subject,
    given: Input,
    activations: Activations,
    right: Sequence[Input],
    most_nodes: float,
    bias: float,
) -> Fault | None:
    """None if the simulation does not show the error, or the search gives up. A cure must keep `right` right.

    With a `bias`, the simulation is harsher. Raises TaskFailed or WorkerDied.
    """
    number_format = subject.unit.choice.number_format
    if number_format is None:
        return None
    subject.context.progress("verify", "looking for the nodes that need more precision")
    overflowing = [node for node in subject.npu_nodes if activations.largest_at(node) > number_format.largest]
    with subject.simulation(switchable=True, bias=bias) as simulation:
        exact = _Search(subject, simulation, given, most_nodes).run(overflowing)
    # A tensor that is out of range is so for all its readers. On the NPU, even IsNaN may take it for no number.
    touched = (value for node in overflowing if origin_of(node) in exact for value in (*node.inputs, *node.outputs))
    too_wide = {value for value in touched if value and activations.peak(value) > number_format.largest}
    exact |= {origin_of(node) for node in overflowing if not too_wide.isdisjoint(node.inputs)}
    region = [node for node in subject.npu_nodes if origin_of(node) in exact]
    if not region:
        return None

    def is_cured_by(model: ir.Model) -> bool:
        with subject.simulation(model, bias=bias) as repaired:
            others = (_is_right(subject, repaired, each, 1) for each in right[:_MOST_OTHER_INPUTS])
            return _is_right(subject, repaired, given, _NARROW_MARGIN) and all(others)

    first = next((node for node in overflowing if origin_of(node) in exact), None)
    if first is None:
        problem = f"needs more digits or range than {number_format.name} has"
        if len(exact) > 1:
            problem += f", together with {len(exact) - 1:,} more"
        return Fault("precision", region[0], region, problem, is_cured_by=is_cured_by)

    peaks = {node.name or "": max(map(activations.peak, node.outputs)) for node in region}
    large = (value for value in (*first.inputs, *first.outputs) if value)
    value = next(value for value in large if activations.peak(value) > number_format.largest)
    whose = "its result" if value.producer() is first else f"its input {value.name}"
    problem = (
        f"overflows: {whose} reaches {number_text(activations.peak(value))}, "
        f"and {number_format.name} ends at {number_format.largest:,.0f}"
    )
    too_large = {name: peak for name, peak in peaks.items() if peak > number_format.largest}
    return Fault("overflow", first, region, problem, too_large, is_cured_by)


def is_quantizing_error(subject: Subject, given: Input) -> bool:
    """Whether a quantized graph leaves a cure no room, even on the CPU. Raises TaskFailed or WorkerDied."""
    model = subject.unit.model
    if not is_quantized(model):
        return False
    with open_simulation(subject.context, model, None, subject.is_on_cpu) as exact:
        return not _is_right(subject, exact, given, _WIDE_MARGIN)


def _is_right(
    subject: Subject, simulation: Simulation, given: Input, share: float, exact: Collection[str] = ()
) -> bool:
    try:
        actual = simulation.run(given.case.feeds, subject.reference.meanings, exact)
    except TaskFailed:  # such as an index that wrapped
        return False
    return not first_wrong(subject.judge(given, actual, share))


class _Search:
    """Starts with every node exact, and gives back to the NPU as many as the outputs bear."""

    def __init__(self, subject: Subject, simulation: Simulation, given: Input, most_nodes: float) -> None:
        self._subject, self._simulation, self._given = subject, simulation, given
        self._most_nodes, self._runs = most_nodes, 0

    def run(self, overflowing: Sequence[ir.Node]) -> set[str]:
        """The user's nodes that have to be exact."""
        if self._passes(_WIDE_MARGIN)(()):
            return set()
        suspects = set(map(origin_of, overflowing))
        for margin in (_WIDE_MARGIN, _NARROW_MARGIN):
            passes = self._passes(margin)
            try:
                if suspects and passes(suspects):
                    return suspects if len(suspects) > _MOST_TO_NARROW else self._fewest(overflowing, passes)
                if passes(set(map(origin_of, self._subject.npu_nodes))):
                    return self._fewest(self._subject.npu_nodes, passes)
            except _GaveUp:
                continue
        return set()

    def _passes(self, margin: float) -> Callable[[Collection[str]], bool]:
        seconds = _MOST_SECONDS if self._given.trust == "real" else _MOST_SECONDS_IF_MADE_UP
        self._runs, taken = 0, self._subject.context.reuse.stopwatch()

        def passes(exact: Collection[str]) -> bool:
            self._runs += 1
            if self._runs > _MOST_RUNS or taken() > seconds:
                raise _GaveUp
            return _is_right(self._subject, self._simulation, self._given, margin, exact)

        return passes

    def _fewest(self, nodes: Sequence[ir.Node], passes: Callable[[Collection[str]], bool]) -> set[str]:
        names = list(dict.fromkeys(map(origin_of, nodes)))
        heavy = {origin_of(node) for node in nodes if is_heavy(node)}
        exact, needed = set(names), 0
        # The heavy ones go first, since they gain the most from the NPU.
        waiting = [[name for name in names if name not in heavy], [name for name in names if name in heavy]]
        while waiting:
            group = waiting.pop()
            if not group:
                continue
            if passes(exact.difference(group)):
                exact.difference_update(group)
            elif len(group) > 1:
                waiting += group[: len(group) // 2], group[len(group) // 2 :]
            else:
                needed += 1
            if needed > self._most_nodes:
                raise _GaveUp
        return exact
