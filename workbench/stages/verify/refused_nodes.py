"""Find the nodes that a compiler refuses, by compiling parts of the graph. Nothing is run, so it needs no inputs."""

import bisect
import difflib
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.sink_constants import constants_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import is_used
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.refusals import CompilerFailed
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.prepare import Fitting
from workbench.stages.verify.fault import Fault, cited
from workbench.stages.verify.pieces import Piece, form_of
from workbench.stages.verify.suspects import faults_among

_LABEL = "looking for the node that the compiler refuses"
_MOST_COMPILES = 80
_FIRST_NODES, _GROWTH = 32, 4
_ALIKE = 0.6

_Refused = tuple[Sequence[ir.Node], str]
"""Nodes that fail together, and the compiler's words."""


def refused_nodes(context: Context, unit: CompileUnit, failure: CompilerFailed) -> list[Fault]:
    """After the whole unit failed. Empty if no node is to blame, as when the provider compiles nothing at all."""
    context.progress("compile", _LABEL)
    model = context.compute(unit.model.clone)
    context.compute(lambda: infer_shapes(model))
    search = _Search(context, replace(unit, model=model))
    if search.failure_of(_harmless_model()):
        return []
    return search.run(failure.words)


class _Search:
    def __init__(self, context: Context, unit: CompileUnit) -> None:
        self._context, self._unit, self._compiles = context, unit, 0
        self._constants = constants_of(unit.model)
        self._nodes = [node for node in unit.model.graph if node.outputs[0] not in self._constants and not kept(node)]
        self._forms = {node: form_of(Piece(node, [node]), self._constants) for node in self._nodes}

    def run(self, words: str) -> list[Fault]:
        """One node of each form is tried first, which costs a large model no more than one of its layers."""
        firsts = {self._forms[node]: node for node in reversed(self._nodes)}.values()
        order = {node: index for index, node in enumerate(self._nodes)}
        found = self._within(sorted(firsts, key=order.__getitem__)) if len(firsts) < len(self._nodes) else []
        if not _like(words, found) or not all(self._repeats(region) for region, _ in found):
            found = self._from_the_front(words) or found
        faults = []
        for region, cause in _like(words, found) or found:
            problem = f"is refused by the compiler ({cited(cause)})"
            for run in self._repeats(region) or [region]:
                if len(run) > 1:
                    faults += faults_among("refused", run, cause, problem, self._nodes)
                else:
                    faults.append(Fault("refused", run[0], _with_bodies(run[0]), problem))
        return sorted(faults, key=lambda fault: order[fault.node])

    def _repeats(self, run: Sequence[ir.Node]) -> list[Sequence[ir.Node]]:
        """The graph's runs of these forms, so that one repair serves every layer."""
        forms, wanted = list(self._forms.values()), [self._forms[node] for node in run]
        starts = (at for at, form in enumerate(forms) if form == wanted[0] and forms[at : at + len(run)] == wanted)
        return [self._nodes[start : start + len(run)] for start in starts]

    def _from_the_front(self, words: str) -> list[_Refused]:
        """Ever longer starts of the graph are tried, since a fault in each layer shows in the first."""
        length = _FIRST_NODES
        while length < len(self._nodes) and not self._fails(self._nodes[:length], words):
            length *= _GROWTH
        return self._narrow(self._nodes[:length], words)

    def _within(self, nodes: Sequence[ir.Node]) -> list[_Refused]:
        """The least runs of these nodes that fail."""
        words = self._words(nodes)
        return self._narrow(nodes, words) if words else []

    def _narrow(self, nodes: Sequence[ir.Node], words: str) -> list[_Refused]:
        """The same, where they are known to fail together."""
        if len(set(map(origin_of, nodes))) < 2:  # what stands for one node of the user's is repaired as one
            return [(nodes, words)] if nodes else []
        half = len(nodes) // 2
        found = self._within(nodes[:half]) + self._within(nodes[half:])
        if _like(words, found):
            return found
        # They fail only together, across the cut. Both ends of the run are found exactly, since repairs start there.
        stop = bisect.bisect_left(range(len(nodes)), True, half + 1, key=lambda end: self._fails(nodes[:end], words))
        start = bisect.bisect_left(range(half), True, 1, key=lambda at: not self._fails(nodes[at:stop], words)) - 1
        return [*found, (nodes[start:stop], words)] if self._compiles < _MOST_COMPILES else found

    def _fails(self, nodes: Sequence[ir.Node], words: str) -> bool:
        return _is_alike(self._words(nodes), words)

    def _words(self, nodes: Sequence[ir.Node]) -> str:
        if not nodes or self._compiles >= _MOST_COMPILES:
            return ""
        return self.failure_of(self._context.compute(lambda: self._cut_out(nodes)))

    def _cut_out(self, nodes: Sequence[ir.Node]) -> ir.Model:
        inside = set(nodes)

        def is_given(value: ir.Value) -> bool:
            is_outside = value not in self._constants and value.producer() not in inside
            return is_outside and isinstance(value.type, ir.TensorType)

        results = (value for node in nodes for value in node.outputs if is_used(value))
        exits = [value for value in results if value.is_graph_output() or not inside.issuperset(value.consumers())]
        return extract(self._unit.model, exits, is_given)

    def failure_of(self, model: ir.Model) -> str:
        """Empty if it compiles, or is no valid model once it is cut out."""
        context, unit = self._context, self._unit
        options = CompilerOptions(optimize=unit.options.optimize, session_options=unit.options.session_options)
        part = CompileUnit("part_ctx.onnx", model, Fitting({}), unit.choice, options, _LABEL, is_probe=True)
        folder = context.new_folder()
        self._compiles += 1
        try:
            compile_unit(context, part, folder)
        except FileError:
            raise
        except WorkbenchError as error:
            return error.words if isinstance(error, CompilerFailed) else ""
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return ""


def _like(words: str, found: Sequence[_Refused]) -> list[_Refused]:
    """Those that fail as the whole does. Another may fail only because it was cut out."""
    return [(nodes, cause) for nodes, cause in found if _is_alike(cause, words)]


def _is_alike(first: str, second: str) -> bool:
    """Names and numbers differ from one compile to the next."""
    ours, theirs = (re.findall(r"\b[A-Za-z]+\b", words) for words in (first, second))
    return bool(first) and difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= _ALIKE


def _with_bodies(node: ir.Node) -> list[ir.Node]:
    return [node, *(inner for body in bodies_of(node) for inner in body.all_nodes())]


def _harmless_model() -> ir.Model:
    x, y = (ir.val(name, ir.DataType.FLOAT, [1, 16]) for name in "xy")
    graph = ir.Graph([x], [y], nodes=[ir.node("Relu", [x], outputs=[y], name="relu")], opset_imports={"": 17}, name="g")
    return ir.Model(graph, ir_version=8)
