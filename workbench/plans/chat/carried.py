"""The files of a GenAI folder that go into the output as they are."""

from collections.abc import Collection, Mapping
from pathlib import Path, PureWindowsPath

from workbench.base.errors import WorkbenchError
from workbench.genai.config.parts import list_parts
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.plans.chat.own_files import inside, other_entries, own_files
from workbench.stages.context import Context
from workbench.stages.handoff.sidecars import copy_filtered, note_left_out
from workbench.targets.compiled import context_binaries

_OPERATOR_STATE = "dd_metastate_*"
"""AMD's operators read these beside their model."""


def carried_files(context: Context, folder: Path, compiled: Collection[str]) -> dict[str, Path]:
    """By name in the output: the parts that are not compiled, and the folder's own files. A note names the rest."""
    kept: set[str] = set()
    replaced: set[str] = set()
    for part in list_parts(folder):
        name = PureWindowsPath(part.filename)
        if name.anchor or ".." in name.parts:
            raise WorkbenchError(
                f"The file of {part.section}, {part.filename}, lies outside the folder, which the runtime refuses.",
                "Move it into the folder, and correct its filename in the config.",
            )
        files = replaced if part.section in compiled else kept
        files.update(each.as_posix() for each in (name, *(name.parent / other for other in _files_of(part.path))))
    own = set(own_files(folder))
    note_left_out(context, list(other_entries(folder, own | kept | replaced)), "the package")
    return {name: folder / name for name in sorted(kept | (own - replaced))}


def copy_carried(context: Context, files: Mapping[str, Path], folder: Path) -> None:
    made = {path.name.lower() for path in folder.iterdir()}
    for name in files:
        if name.lower() in made:
            raise WorkbenchError(f"The folder's {name} has the name of a compiled file.", "Rename or remove it.")
    copy_filtered(context, files, folder)


def _files_of(path: Path) -> list[str]:
    """What a model needs beside it, relative to its folder."""
    model = load_model(path)
    names = set(inside(context_binaries(model)))
    # OpenVINO keeps the weights of NAME.xml in NAME.bin.
    names |= {f"{name.removesuffix('.xml')}.bin" for name in names if name.endswith(".xml")}
    names |= {file.name for file in path.parent.glob(_OPERATOR_STATE)}
    return [*model.meta[DATA_FILES].values(), *(name for name in names if (path.parent / name).is_file())]
