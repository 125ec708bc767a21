"""A seeded order of samples in which any first few stand for all."""

import random
from collections.abc import Hashable, Iterator, Sequence

_GROWTH = 4


def mixed(rows: Sequence[int], groups: Sequence[Hashable]) -> list[int]:
    """Shuffled, with each group spaced evenly, so that it has its share of any start. `groups` has each row's class."""
    draw = random.Random(0).random  # the one method whose numbers no version of Python changes
    members: dict[Hashable, list[int]] = {}
    for row in sorted(rows):
        members.setdefault(groups[row], []).append(row)
    places = {}
    for group in members.values():
        offset = draw()
        for turn, row in enumerate(sorted(group, key=lambda _: draw())):
            places[row] = (turn + offset) / len(group)
    return sorted(places, key=places.__getitem__)


def split(rows: Sequence[int], groups: Sequence[Hashable], held_out: int) -> tuple[list[int], list[int]]:
    """The rest, and the rows that are held out, both mixed. No group is held out whole while others have spare rows."""
    order = mixed(rows, groups)
    last = {groups[row]: row for row in order}
    order.sort(key=lambda row: last[groups[row]] == row)
    return order[held_out:], order[:held_out]


def in_rounds(order: Sequence[int]) -> Iterator[list[int]]:
    """Nearly the same order, as a few ascending runs, since tables and archives can only be read forwards.

    A round adds at most a quarter to what came before, so stopping within one skews the mix little.
    """
    done = 0
    while done < len(order):
        size = max(1, done // _GROWTH)
        yield sorted(order[done : done + size])
        done += size
