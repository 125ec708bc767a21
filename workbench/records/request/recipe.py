"""A whole job as a small file with relative paths, to keep in git. docs/formats.md describes it."""

import contextlib
import json
import os
from pathlib import Path, PureWindowsPath

import msgspec

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, atomic_write, read_small, shown
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.sidecar_configs import CONFIG_NAMES
from workbench.records.request.request import Request
from workbench.records.request.storable import NOT_STORED, unstorable_keys
from workbench.targets.registry import find_target

FORMAT = 1
SUFFIX = ".recipe.json"


def is_recipe(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.name.lower() != GENAI_CONFIG and not os.path.isdir(path)


def write_recipe(request: Request, destination: StrPath) -> None:
    path = absolute(destination)
    if not is_recipe(path) or path.name.lower() in CONFIG_NAMES or _holds_something_else(path):
        raise UsageError(f"A recipe cannot be saved as {shown(path)}.", f"Give it a name that ends in {SUFFIX}.")
    _require_storable(request)

    def relative(text: str) -> str:
        with contextlib.suppress(ValueError):  # on another drive
            text = os.path.relpath(text, shown(path.parent))
        return Path(text).as_posix()

    stored = request.with_paths(relative).flat()
    content = {"format": FORMAT, "source": stored["source"], "target": request.target, **stored}
    with atomic_write(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode({k: v for k, v in content.items() if k not in NOT_STORED})))
        file.write(b"\n")


def read_recipe(path: Path) -> Request:
    return parse_recipe(read_small(path), path)


def parse_recipe(data: bytes, path: Path) -> Request:
    def refusal(cause: object, advice: str = "Correct it, or save the recipe again from the window.") -> WorkbenchError:
        return WorkbenchError(f"{path.name} is not a usable recipe: {cause}.", advice)

    try:
        content = json.loads(data.decode("utf-8-sig"))  # its errors give the line
        if not (isinstance(content, dict) and {"format", "source"} <= content.keys()):
            raise refusal('it lacks "format" or "source"', "Open an .onnx file, a GenAI folder or a recipe.")
        if "placement" in content:
            raise refusal("it is a job's report", 'To repeat the job, run the "command" that it holds.')
        version = content.pop("format")
        if type(version) is not int:
            raise refusal(f'"format" must be the whole number {FORMAT}')
        if version != FORMAT:
            raise refusal(f"it has format {version}, and this version reads {FORMAT}", "Update NPU Workbench.")
        if forbidden := [key for key in NOT_STORED if key in content]:
            raise refusal(f"a recipe cannot set {forbidden[0]}", "Remove it, and give it on the command line.")
        request = Request.from_flat(content)
    except UnicodeDecodeError as error:
        raise refusal("it is not UTF-8 text", "Save it as UTF-8.") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise refusal(error) from error

    _require_storable(request)

    def resolved(text: str) -> str:
        if "\0" in text:
            raise refusal("a path holds a null character")
        return shown(absolute(path.parent / PureWindowsPath(text).as_posix()))

    target, *also_for = (find_target(each).id for each in (request.target, *request.also_for))
    return request.with_paths(resolved).replace(target=target, also_for=also_for)


def _require_storable(request: Request) -> None:
    if keys := unstorable_keys(request):
        raise WorkbenchError(
            f"A recipe cannot hold the option {keys[0]}, which loads code or writes files.",
            "Remove it, and give it on the command line.",
        )


def _holds_something_else(path: Path) -> bool:
    """A tokenizer or a report is JSON too. An empty file is the caller's placeholder."""
    if path.name.lower().endswith(SUFFIX) or not (path.exists() and path.stat().st_size):
        return False
    try:
        read_recipe(path)
    except WorkbenchError:
        return True
    return False
