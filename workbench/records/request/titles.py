"""Name each of several jobs by what sets it apart, and not by what only follows from that."""

from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

from workbench.graph.steps.spec import Step
from workbench.records.request.differences import MODEL, NOTHING, Flat, default_settings, settings_of
from workbench.records.request.edits import EDITS
from workbench.records.request.request import OPTIONS, TARGET

_BARE = (MODEL, TARGET.label, *(option.label for option in OPTIONS.values() if option.in_title == "bare"))
_SWITCHES = {
    EDITS["exclude_kv_cache"].label: ("With KV cache", "No KV cache"),
    OPTIONS["tune"].label: ("Not tuned", "Tuned"),
}
_KEYED = (OPTIONS["options"], OPTIONS["session_options"])
_STEPS = EDITS["steps"].label
_LAST = [option.label for option in OPTIONS.values() if option.in_title == "last"]
_WORDED_APART = {*_BARE, *_SWITCHES, *_LAST, _STEPS, *(option.label for option in _KEYED)}


class _Job:
    def __init__(self, request: Flat, defaults: dict[str, str]) -> None:
        edits = request.get("edits", {})
        self.settings = defaults | settings_of(request)
        self.dims = list(edits.get("dims", {}))
        self.steps = [_step_name(step["spec"]) for step in edits.get("steps", ()) if step.get("enabled", True)]
        self.keyed = {key: value for option in _KEYED for key, value in request.get(option.name, {}).items()}
        self.parts: list[str] = []


def variant_titles(requests: Sequence[Flat], *, is_chat: bool = False) -> list[str]:
    """Lesser settings appear only between jobs that would else share a title. With no difference, it is the target."""
    defaults = default_settings(is_chat=is_chat)
    jobs = [_Job(request, defaults) for request in requests]
    _add_main_choices(jobs)
    for add in (_add_order_of_steps, _add_options, _add_last_resort):
        alike: dict[tuple[str, ...], list[_Job]] = {}
        for job in jobs:
            alike.setdefault(tuple(job.parts), []).append(job)
        for group in alike.values():
            add(group)
    steps = ", ".join(_uncommon_steps(jobs))
    plain = f"Without {steps}" if steps else ""
    return [" · ".join(job.parts) or plain or job.settings[TARGET.label] for job in jobs]


def _add_main_choices(jobs: Sequence[_Job]) -> None:
    bare, switches, steps = _differing(_BARE, jobs), _differing(_SWITCHES, jobs), _uncommon_steps(jobs)
    # A dimension that only some have came with another edit.
    names = {name for job in jobs for name in job.dims}
    sized = {name for name in names if _differing([name], [job for job in jobs if name in job.dims])}
    for job in jobs:
        job.parts += [job.settings[label] for label in bare]
        job.parts += [_SWITCHES[label][job.settings.get(label) == "on"] for label in switches]
        job.parts += [step for step in job.steps if step in steps]
        job.parts += [_labelled(name, job) for name in job.dims if name in sized]


def _add_order_of_steps(jobs: Sequence[_Job]) -> None:
    if _differing([_STEPS], jobs):
        for job in jobs:
            job.parts.append(job.settings.get(_STEPS, "No steps"))


def _add_options(jobs: Sequence[_Job]) -> None:
    all_keys = dict.fromkeys(key for job in jobs for key in job.keyed)
    keys = [key for key in all_keys if len({job.keyed.get(key) for job in jobs}) > 1]
    all_labels = dict.fromkeys(label for job in jobs for label in job.settings)
    labels = _differing((label for label in all_labels if label not in _WORDED_APART), jobs)
    for job in jobs:
        job.parts += [f"{key}={job.keyed[key]}" if key in job.keyed else f"Default {key}" for key in keys]
        job.parts += [_labelled(label, job) for label in labels]


def _add_last_resort(jobs: Sequence[_Job]) -> None:
    for label in _differing(_LAST, jobs):
        for job in jobs:
            job.parts.append(_labelled(label, job))


def _differing(labels: Iterable[str], jobs: Sequence[_Job]) -> list[str]:
    return [label for label in labels if len({job.settings.get(label) for job in jobs}) > 1]


def _uncommon_steps(jobs: Sequence[_Job]) -> list[str]:
    steps = dict.fromkeys(step for job in jobs for step in job.steps)
    return [step for step in steps if not all(step in job.steps for job in jobs)]


def _labelled(label: str, job: _Job) -> str:
    text = job.settings.get(label, NOTHING)
    return f"{label} not set" if text == NOTHING else f"{label} {text}"


def _step_name(spec: str) -> str:
    return PureWindowsPath(spec).name if Step("post", spec).is_file else spec
