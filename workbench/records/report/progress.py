"""Progress in words, alike in the terminal and the window."""

import itertools
import math
from collections.abc import Sequence

from workbench.base.events import JobStep, Progress
from workbench.base.files import format_bytes

_STAGES = {
    "open": "Opening",
    "edit": "Editing",
    "fit": "Fitting",
    "quantize": "Quantizing",
    "tune": "Tuning",
    "compile": "Compiling",
    "verify": "Verifying",
    "publish": "Publishing",
}


def progress_line(progress: Progress) -> str:
    """All of it, for a log or a screen reader."""
    text = ", ".join(filter(None, [activity(progress), costs(progress), time_left(progress)]))
    return " ".join(filter(None, [_position(progress.steps), text]))


def activity(progress: Progress) -> str:
    stage = _STAGES[progress.stage]
    text = f"{stage}: {progress.detail}" if progress.detail else stage
    if progress.count and progress.count.seconds_left is not None:
        text += f" ({_roughly(progress.count.seconds_left)} left)"
    return text


def costs(progress: Progress) -> str:
    minutes, seconds = divmod(int(progress.seconds), 60)
    parts = [f"{minutes} min {seconds} s" if minutes else f"{seconds} s"]
    if progress.bytes_written:
        parts.append(f"{format_bytes(progress.bytes_written)} written")
    if progress.memory:
        parts.append(f"{format_bytes(progress.memory)} of memory")
    return ", ".join(parts)


def time_left(progress: Progress) -> str:
    """Of the whole job. Empty if it is unknown."""
    return "" if progress.seconds_left is None else f"{_roughly(progress.seconds_left)} left in all"


def share_done(progress: Progress) -> float | None:
    """For a bar. None if nothing is being counted towards a known total."""
    count = progress.count
    return min(count.done / count.total, 1.0) if count and count.total else None


def shown_steps(steps: Sequence[JobStep]) -> list[JobStep]:
    """With the names to show. Only the running part is spelt out; each other part is one step."""
    shown: list[JobStep] = []
    for part, group in itertools.groupby(steps, lambda each: each.part):
        first, *rest = group
        if not part:
            shown += [first, *rest]
        elif rest and any(each.state == "running" for each in (first, *rest)):
            shown += [JobStep(f"{part}: {first.name}", part, first.state), *rest]
        else:
            shown.append(JobStep(part, part, first.state))
    return shown


def fewer_steps(steps: Sequence[JobStep], most: int) -> list[JobStep]:
    """For a narrow place: `most` steps from the running one on, and a count of those before and after them."""
    running = next((at for at, each in enumerate(steps) if each.state == "running"), 0)
    start = max(min(running, len(steps) - most), 0)
    before, kept, after = steps[:start], list(steps[start : start + most]), steps[start + most :]
    if len(before) > 1:
        part = kept[0].part
        if part and before[-1].part == part:
            kept[0] = JobStep(f"{part}: {kept[0].name}", part, kept[0].state)
        before = [JobStep(f"{len(before)} done", state="done")]
    if len(after) > 1:
        after = [JobStep(f"{len(after)} more")]
    return [*before, *kept, *after]


def _position(steps: Sequence[JobStep]) -> str:
    for number, step in enumerate(steps, 1):
        if step.state == "running" and len(steps) > 1:
            name = f"{step.part}: {step.name}" if step.part else step.name
            return f"[{number}/{len(steps)} {name}]"
    return ""


def _roughly(seconds: float) -> str:
    if seconds > 90 * 60:
        return f"about {round(seconds / 1800) / 2:g} h"
    if seconds > 90:
        return f"about {round(seconds / 60)} min"
    unit = 10 if seconds > 20 else 5
    return f"about {unit * max(math.ceil(seconds / unit), 1)} s"
