"""How long a count will still take, by its rate so far."""

_LEAST_SECONDS = 1.0
_LEAST_MARKS = 4
_OVERDUE = 3
"""An item that takes this many times as long as the others shows that the rate is no guide."""


class Pace:
    """Times are seconds on any one clock."""

    def __init__(self, *, is_weighted: bool = False) -> None:
        """Weighted items are few and long, and may run side by side, so the first counts like the others."""
        self._is_weighted = is_weighted
        self._marks: list[tuple[float, float]] = []
        self._total = 0.0
        self._deadline: float | None = None

    def mark(self, now: float, done: float, total: float, deadline: float | None = None) -> None:
        """At the deadline the work stops, however far it has got."""
        self._total, self._deadline = total, deadline
        if not self._marks or done > self._marks[-1][1]:
            self._marks.append((now, done))

    def seconds_left(self, now: float) -> float | None:
        if not self._total or len(self._marks) < (2 if self._is_weighted else _LEAST_MARKS):
            return None
        first = 0 if self._is_weighted else 1  # the first item also loads the model
        (start, done_at_start), (last, done) = self._marks[first], self._marks[-1]
        if last - start < _LEAST_SECONDS:
            return None
        end = last + (self._total - done) * (last - start) / (done - done_at_start)
        usual = (last - start) / (len(self._marks) - first - 1)
        if not self._is_weighted and now - last > _LEAST_SECONDS + _OVERDUE * usual:
            return None
        if self._deadline is not None:
            end = min(end, self._deadline)
        return end - now if end > now else None
