"""What reading samples turned up: cuts, lengths and files that could not be read."""

import math
from collections import Counter
from collections.abc import Sequence

from workbench.samples.sample import Sample, SampleKind, Unreadable

_NAMED = 5
_LENGTH_STEP = 8
_SHARE_TO_HOLD = 0.99


def skip_notes(skipped: Sequence[Unreadable]) -> list[str]:
    notes = [f"Skipped {item.name}: {item.reason}." for item in skipped[:_NAMED]]
    if len(skipped) > _NAMED:
        notes.append(f"Skipped {len(skipped) - _NAMED:,} more that could not be used.")
    return notes


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


class Tally:
    """Counts each sample once, however often it is read."""

    def __init__(self, kind: SampleKind, longest: int | None = None) -> None:
        """`longest` is what the model takes at most, whatever its dimensions."""
        self._kind, self._longest = kind, longest
        self._seen: set[int] = set()
        self._lengths: Counter[int] = Counter()
        self._unreadable: list[Unreadable] = []
        self._assumed: dict[str, list[str]] = {}
        self._read = self.cut = 0

    def add(self, item: Sample | Unreadable) -> None:
        key = hash((item.name, isinstance(item, Sample) and item.ends_pair))
        if key in self._seen:
            return
        self._seen.add(key)
        if isinstance(item, Unreadable):
            self._unreadable.append(item)
            return
        if item.assumed:
            self._assumed.setdefault(item.assumed, []).append(item.name)
        self._read += 1
        if item.was_cut:
            self.cut += 1
        if item.length is not None:
            self._lengths[item.length] += 1

    def proposed_length(self) -> int | None:
        """A round length that holds 99 % of the samples."""
        held = 0
        for length, count in sorted(self._lengths.items()):
            held += count
            if held >= _SHARE_TO_HOLD * self._read:
                rounded = _LENGTH_STEP * math.ceil(length / _LENGTH_STEP)
                return min(rounded, self._longest or rounded)
        return None

    def reading_notes(self) -> list[str]:
        assumed = [f"In {some_of(names)}, {what}." for what, names in self._assumed.items()]
        return [*skip_notes(self._unreadable), *assumed]

    def cut_notes(self) -> list[str]:
        length = self.proposed_length()
        if not self.cut or not length:
            return []
        unit = "tokens" if self._kind == "text" else "audio samples"
        held = sum(count for each, count in self._lengths.items() if each <= length)
        share = "all" if held == self._read else f"{held:,}"
        cut = f"{self.cut:,} of {self._read:,} samples {'was' if self.cut == 1 else 'were'} cut to fit the model."
        if length == self._longest:
            return [f"{cut} It takes {length:,} {unit} at most."]
        return [f"{cut} A length of {length:,} {unit} would hold {share} of them."]
