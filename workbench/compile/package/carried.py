"""The files of a GenAI folder that go into the output as they are."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PureWindowsPath

from workbench.compile.run import Run
from workbench.errors import WorkbenchError
from workbench.genai.config.parts import list_parts
from workbench.limits import MAX_FOLDER_ENTRIES
from workbench.model.finding import GENAI_CONFIG, LOG, PAGE, REPORT
from workbench.model.loading import DATA_FILES, load_model

_WEIGHTS = re.compile(r".*\.(onnx|onnx[._]data(_\d+)?|safetensors|gguf|pt|pth)|pytorch_model.*", re.IGNORECASE)
_WRITTEN_ANEW = {GENAI_CONFIG, f"{GENAI_CONFIG}.bak", REPORT, PAGE, LOG}


def carried_files(folder: Path, compiled: Collection[str]) -> dict[str, Path]:
    """By name in the output: the parts that are not compiled, and all that is not a model, such as the tokenizer."""
    kept: set[str] = set()
    replaced: set[str] = set()
    for part in list_parts(folder):
        name = PureWindowsPath(part.filename)
        if name.anchor or ".." in name.parts:
            raise WorkbenchError(
                f"The file of {part.section}, {part.filename}, lies outside the folder, which the runtime refuses.",
                "Move it into the folder, and correct its filename in the config.",
            )
        data = load_model(part.path).meta[DATA_FILES].values()
        (replaced if part.section in compiled else kept).update(
            each.as_posix() for each in (name, *(name.parent / location for location in data))
        )
    others = (name for name in _files(folder) if name not in replaced and not _WEIGHTS.fullmatch(name))
    return {name: folder / name for name in sorted({*kept, *others}) if name.lower() not in _WRITTEN_ANEW}


def copy_carried(run: Run, files: Mapping[str, Path]) -> None:
    made = {path.name.lower() for path in run.staging.output.iterdir()}
    for name, path in files.items():
        if name.lower() in made:
            raise WorkbenchError(f"The folder's {name} has the name of a compiled file.", "Rename or remove it.")
        run.copy_in(path, name)


def _files(folder: Path) -> list[str]:
    """Hidden entries, earlier outputs and other GenAI folders inside this one are not its own."""
    names: list[str] = []
    for directory, subfolders, files in os.walk(folder):
        here = Path(directory)
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and not any((here / name / mark).exists() for mark in (REPORT, GENAI_CONFIG))
        ]
        paths = (here / name for name in files if not name.startswith("."))
        names += [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
        if len(names) > MAX_FOLDER_ENTRIES:
            raise WorkbenchError(
                f"The folder holds more than the limit of {MAX_FOLDER_ENTRIES:,} files.",
                "Give the model a folder of its own.",
            )
    return names
