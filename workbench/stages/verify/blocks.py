"""Run one of each repeated block of a graph that is too slow to run whole, on the tensors that it really gets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from workbench.graph.transforms.work import is_heavy
from workbench.records.report.report import FormCounts
from workbench.stages.verify import durations
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.locating import Locator
from workbench.stages.verify.piece_runner import Failure, Miss
from workbench.stages.verify.pieces import Piece, form_of, joined
from workbench.stages.verify.subject import Subject

_Block = list[Piece]


@dataclass(frozen=True)
class BlockCheck:
    counts: FormCounts
    """Of the distinct blocks."""
    faults: Sequence[Fault]
    differing: Sequence[tuple[Piece, Miss]]
    """Blocks that differ although no node of theirs is wrong."""


def check_blocks(subject: Subject, locator: Locator) -> BlockCheck:
    """Raises TaskFailed or WorkerDied if the CPU cannot run the graph."""
    forms: defaultdict[str, list[_Block]] = defaultdict(list)
    for block in _cut(subject, locator):
        forms[form_of(joined(block), locator.activations.constants, locator.activations.peak)].append(block)
    alike = {joined(blocks[0]): blocks for blocks in forms.values()}
    chosen, seconds = [], 0.0
    for piece in sorted(alike, key=lambda each: subject.seconds(each.nodes) / len(alike[each])):
        if seconds + subject.seconds(piece.nodes) <= durations.MOST_SECONDS:
            chosen.append(piece)
            seconds += subject.seconds(piece.nodes)

    subject.context.progress("verify", "running one of each block")
    faults, differing, run = list[Fault](), [], 0
    for piece, outcome in locator.runner.check(chosen).items():
        found = _faults_in(locator, alike[piece][0], outcome) if outcome else []
        faults += [twin for fault in found for twin in _in_each(alike[piece], fault)]
        if isinstance(outcome, Miss) and not found:
            differing.append((piece, outcome))
        if not isinstance(outcome, Failure):
            run += 1
    return BlockCheck(FormCounts(run, skipped=len(alike) - run), faults, differing)


def _faults_in(locator: Locator, block: _Block, outcome: Miss | Failure) -> list[Fault]:
    if isinstance(outcome, Failure) and outcome.in_compiler:
        return []  # it compiles as a part of the whole
    return locator.wrong_nodes(block) or locator.wrong_region(block, failed=isinstance(outcome, Failure))


def _in_each(blocks: Sequence[_Block], fault: Fault) -> Iterator[Fault]:
    """A fault of the first block, at the same place in all that are like it."""
    places = {piece.subject: index for index, piece in enumerate(blocks[0])}
    for block in blocks:
        region = [block[places[node]].subject for node in fault.region]
        yield replace(fault, node=region[0], region=region)


def _cut(subject: Subject, locator: Locator) -> Iterator[_Block]:
    """Between layers. A layer that alone would take too long is cut again, before its heavy nodes."""
    starts = _layer_starts(subject.unit.model.graph, locator.activations.constants)
    pieces = {piece.subject: piece for piece in locator.pieces}
    layers: list[_Block] = [[]]
    for node in subject.unit.model.graph:
        if node in starts and any(is_heavy(piece.subject) for piece in layers[-1]):
            layers.append([])
        if node in pieces:
            layers[-1].append(pieces[node])
    for layer in filter(None, layers):
        if subject.seconds(piece.subject for piece in layer) <= durations.MOST_SECONDS / 2:
            yield layer
            continue
        block: _Block = []
        for piece in layer:
            is_slow = subject.seconds(each.subject for each in (*block, piece)) > durations.MOST_SECONDS
            if block and (is_slow or is_heavy(piece.subject)):
                yield block
                block = []
            block.append(piece)
        yield block


def _layer_starts(graph: ir.Graph, constants: set[ir.Value]) -> set[ir.Node]:
    """Nodes before which one computed tensor carries all, and forks or enters a heavy node.

    Masks, positions and weights do not count, since no heavy node makes them.
    """
    order = {node: index for index, node in enumerate(graph)}
    last_read: dict[ir.Value, int] = {}
    starts = set()
    for node, index in order.items():
        last_read = {value: last for value, last in last_read.items() if last >= index}
        reads = [value for value in node.inputs if value in last_read]
        if len(last_read) == 1 and reads and (is_heavy(node) or last_read[reads[0]] > index):
            readers = (order.get(reader, index) for reader in reads[0].consumers())
            if index == min(readers):
                starts.add(node)
        if reads or is_heavy(node):
            for value in node.outputs:
                if value not in constants:
                    last_read[value] = max((order.get(reader, index) for reader in value.consumers()), default=index)
    return starts
