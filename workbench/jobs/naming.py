"""Choose each job's folder name, so that jobs do not take each other's."""

import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from workbench.base.files import absolute
from workbench.jobs.own_output import record_in
from workbench.jobs.publishing import is_same_source
from workbench.records.request.request import Request


def name_apart(requests: Sequence[Request], *, find_earlier: bool = True) -> list[Request]:
    """Names that clash get -2, -3... With `find_earlier`, a source that got such a name before has it again."""
    named: dict[int, Request] = {}
    if find_earlier:
        for index, request in enumerate(requests):
            if own := _earlier_own(request, _folders(named.values(), request)):
                named[index] = own
    for index, request in enumerate(requests):
        if index not in named:
            named[index] = free_name(request, _folders(named.values(), request))
    return [named[index] for index in range(len(requests))]


def free_name(request: Request, taken: Collection[str]) -> Request:
    """The request, with -2, -3... added to its name until its folder's name, in lower case, is not taken."""
    return next(each for each in _numbered(request) if each.folder_name.lower() not in taken)


def _numbered(request: Request) -> Iterator[Request]:
    yield request
    yield from (replace(request, name=f"{request.name}-{number}") for number in itertools.count(2))


def _folders(requests: Iterable[Request], beside: Request) -> set[str]:
    return {each.folder_name.lower() for each in requests if each.output == beside.output}


def _earlier_own(request: Request, taken: Collection[str]) -> Request | None:
    """Under its plain name or, where that folder is another's, under a numbered one."""
    output = absolute(request.output)
    if not os.path.lexists(output / request.folder_name):
        return None
    pattern = re.compile(rf"{re.escape(request.name or '')}-(\d+)-{re.escape(request.target)}")
    matches = (pattern.fullmatch(path.name) for path in output.glob("*"))
    numbers = sorted(int(match[1]) for match in matches if match)
    for each in (request, *(replace(request, name=f"{request.name}-{number}") for number in numbers)):
        record = record_in(output / each.folder_name)
        if record and is_same_source(record.source, request.source) and each.folder_name.lower() not in taken:
            return each
    return None
