"""Give the jobs that are about to start their folders, and find the earlier outputs that are in their way."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from workbench.app.workspace.model import OpenModel
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.jobs.naming import free_name, name_apart
from workbench.jobs.own_output import record_in
from workbench.jobs.planning import for_each_target, with_settings
from workbench.jobs.publishing import is_same_source
from workbench.records.request.request import Request

Wanted = tuple[Request, OpenModel]


@dataclass(frozen=True)
class Start:
    jobs: list[Wanted]
    coming: Collection[Request]
    """Jobs that are queued already."""
    clashes: list[str]
    """A sentence on each output that the user may replace."""
    errors: list[WorkbenchError]
    """For each model whose job cannot start."""

    def requests(self, *, replacing: bool) -> list[Wanted]:
        """A folder that is not an output is never replaced: that job gets another name."""
        named: list[Wanted] = []
        for request, model in self.jobs:
            if replacing and _is_replaceable(request):
                named.append((request.replace(overwrite=True), model))
            else:
                others = [*self.coming, *(each for each, _ in named)]
                named.append((free_name(request, _taken(request, others)), model))
        return named


def plan_start(wanted: Sequence[Wanted], coming: Collection[Request]) -> Start:
    jobs: list[Wanted] = []
    errors = []
    for request, model in wanted:
        try:
            jobs += [(each, model) for each in for_each_target(with_settings(request, {}))]
        except WorkbenchError as error:
            is_alone = len(wanted) == 1
            errors.append(error if is_alone else WorkbenchError(f"{model.title}: {error.message}", error.advice))
    named = name_apart([request for request, _ in jobs])
    clashes = [
        _clash(each) for each in named if each.folder_name.lower() in _taken(each, coming) and _is_replaceable(each)
    ]
    return Start([(request, model) for request, (_, model) in zip(named, jobs, strict=True)], coming, clashes, errors)


def _is_replaceable(request: Request) -> bool:
    folder = absolute(request.output) / request.folder_name
    return not os.path.lexists(folder) or record_in(folder) is not None


def _clash(request: Request) -> str:
    record = record_in(absolute(request.output) / request.folder_name)
    if record is None:
        return f"An unfinished job will write {request.folder_name}."
    if not is_same_source(record.source, request.source):
        return f"{request.folder_name} exists already, as the output of another source: {record.source}."
    return f"{request.folder_name} exists already."


def _taken(request: Request, coming: Collection[Request]) -> set[str]:
    try:
        existing = os.listdir(absolute(request.output))
    except OSError:  # the job creates the folder, or says why it cannot
        existing = []
    return {
        name.lower() for name in (*existing, *(each.folder_name for each in coming if each.output == request.output))
    }
