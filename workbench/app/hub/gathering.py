"""Find all the files of a choice, by following what each file names."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

from workbench.app.hub.choices import Choice
from workbench.app.hub.record import RECORD
from workbench.app.hub.references import Reference, references
from workbench.app.hub.repository import Repository, is_portable
from workbench.base.errors import WorkbenchError
from workbench.graph.model.finding import GENAI_CONFIG

_CODE = re.compile(r".*\.(py[cdw]?|dll|so(\.\d+)*|dylib|exe|bat|cmd|ps1|sh)", re.IGNORECASE)
_ANOTHER_COPY = "Choose another of its models with --file, or another copy of the model."

Fetch = Callable[[dict[str, str]], dict[str, Path]]
"""Gets files, given as in `Choice.files`, and says where each one can be read."""


def gather(repository: Repository, choice: Choice, fetch: Fetch) -> None:
    """Fetch the choice's files and all that they lead to."""
    files = dict(choice.files)
    local = fetch(choice.files)
    # In a GenAI folder, only what the config leads to is needed. It goes first, so that a fault shows early.
    is_genai = choice.task is None and GENAI_CONFIG in files
    pending = [(name, not is_genai) for name in files]
    if is_genai:
        pending.append((GENAI_CONFIG, True))
    followed = set()
    while pending:
        name, is_needed = step = pending.pop()
        if step in followed:
            continue
        followed.add(step)
        named: dict[str, str] = {}
        for reference in references(local[name], files[name]):
            is_required = is_needed and reference.is_required
            for location in _locate(repository, files[name], reference, is_required):
                new_name = str(PurePosixPath(name).parent / location)
                named[new_name] = str(PurePosixPath(files[name]).parent / location)
                pending.append((new_name, is_required))
        new = {name: path for name, path in named.items() if name not in files}
        if new:
            files |= new
            _require_distinct(repository, files)
            local |= fetch(new)


def _locate(repository: Repository, referrer: str, reference: Reference, is_required: bool) -> list[PurePosixPath]:
    """The repository's files that a reference stands for, relative to the referrer's folder."""
    folder = PurePosixPath(referrer).parent
    written = PureWindowsPath(reference.location)  # reads both kinds of slash
    location = PurePosixPath(*written.parts)
    path = str(folder / location)
    if written.anchor or ".." in written.parts:
        fault = f"{reference.location}, which is outside its own folder"
    elif reference.is_prefix:
        prefix = f"{path}/" if reference.location.endswith("/") else path
        inside = [each for each in repository.files if location.parts and each.startswith(prefix)]
        return [PurePosixPath(each).relative_to(folder) for each in inside if not _CODE.fullmatch(each)]
    elif not location.parts:
        fault = "a file that it does not name"
    elif not is_portable(path) or str(location).lower() == RECORD:
        fault = f"{path}, which cannot be saved under that name"
    elif _CODE.fullmatch(path):
        fault = f"{path}, and a repository's code is never downloaded"
    elif path not in repository.files:
        fault = f"{path}, which {repository.id} does not have"
    else:
        return [location]
    if is_required:
        raise WorkbenchError(f"{referrer} needs {fault}.", _ANOTHER_COPY)
    return []


def _require_distinct(repository: Repository, files: dict[str, str]) -> None:
    seen: dict[str, str] = {}
    for name in files:
        other = seen.setdefault(os.path.normcase(name), name)
        if other != name:
            raise WorkbenchError(
                f"{repository.id} has both {other} and {name}, which are one name on Windows.", _ANOTHER_COPY
            )
