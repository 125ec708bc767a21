"""Read the schedules that Qualcomm's compiler simulates.

Its log is a binary file that holds, for each graph, the name and then Chrome trace events. An event has a node's id,
and the graph's schematic, a text file, has the names.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import AnyStr

from workbench.targets.simulation import Span

_GRAPH = re.compile(rb"QNNExecutionProvider_\w+")
_EVENT = re.compile(rb'{"name":"([^"]*)","ph":"X","tid":\d+,"pid":\d+,"ts":(\d+),"dur":(\d+),"args":{"id":"0x(\w+)"')
_NAME = re.compile(r"^0x(\w+): '(.*)',$", re.MULTILINE)
_OPERATION = re.compile(r"^\t0x(\w+): {\n(?:.*\n)*?\t\t'inputs' : \[([^]]*)]", re.MULTILINE)
_OPERAND = re.compile(r"\(0x(\w+),")
_FOR_THE_LAYOUT = re.compile(r"Transpose(_token_\d+)?")
"""The runtime adds these itself."""
_NODE_BITS = 0xFFFFFFFF
_FARTHEST = 8


def read_schedules(profile: Path) -> list[list[Span]]:
    """One for each partition, in the order of the profile."""
    log = profile.with_name(f"{profile.stem}_qnn.log")
    parts = log.read_bytes().split(b'"traceEvents"') if log.exists() else []
    # After each partition the earlier ones are written again.
    events = {name: body for head, body in itertools.pairwise(parts) for name in _GRAPH.findall(head)[-1:]}
    return [
        _spans(body, _Schematic(profile.with_name(f"{profile.stem}.{graph.decode()}_schematic.bin")))
        for graph, body in events.items()
    ]


class _Schematic:
    def __init__(self, path: Path) -> None:
        text = path.read_text("utf-8", "replace") if path.exists() else ""
        names = _matches(_NAME, _table(text, "qnn_name_translations"))
        self._names: dict[int, str] = {
            int(number, 16): name for number, name in names if not _FOR_THE_LAYOUT.fullmatch(name)
        }
        self._operands = {
            int(number, 16): [int(each, 16) for each in _OPERAND.findall(operands)]
            for number, operands in _matches(_OPERATION, _table(text, "graph_after_optimization"))
        }
        self._readers: defaultdict[int, list[int]] = defaultdict(list)
        for number, operands in self._operands.items():
            for operand in operands:
                self._readers[operand].append(number)

    def name_of(self, operation: int) -> str:
        """Fetching an input counts for the node that reads it, and storing an output for the one that made it."""
        return self._nearest(operation, self._readers) or self._nearest(operation, self._operands)

    def _nearest(self, operation: int, neighbours: Mapping[int, list[int]]) -> str:
        ring = [operation]
        for _ in range(_FARTHEST):
            if name := next(filter(None, (self._names.get(each & _NODE_BITS) for each in ring)), None):
                return name
            ring = list(dict.fromkeys(other for each in ring for other in neighbours.get(each, ())))
        return ""


def _matches(pattern: re.Pattern[AnyStr], text: AnyStr) -> Iterator[tuple[AnyStr, ...]]:
    """One at a time, since `findall` would hold the GIL through megabytes and stall the window."""
    return (match.groups() for match in pattern.finditer(text))


def _table(text: str, name: str) -> str:
    return text.partition(f"\n{name} = {{")[2].partition("\n}")[0]


def _spans(events: bytes, schematic: _Schematic) -> list[Span]:
    return [
        Span(schematic.name_of(int(number, 16)), int(start), int(length))
        for kind, start, length, number in _matches(_EVENT, events)
        if b"wait" not in kind.partition(b" ")[0]
    ]
