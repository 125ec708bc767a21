"""Keep a copy of a model that is about to be saved over."""

import itertools
import shutil
import tempfile
from pathlib import Path, PureWindowsPath

from workbench.base.errors import file_error
from workbench.base.files import move, shown
from workbench.graph.model.loading import DATA_FILES, load_model


def back_up(model: Path) -> Path:
    """Copy it byte for byte, with its data files, into a new folder beside it. Returns the copy's path."""
    locations = load_model(model).meta[DATA_FILES].values()
    folders = (model.with_name(f"{model.stem}.backup-{number}") for number in itertools.count(1))
    backup = next(folder for folder in folders if not (folder.exists() or folder.is_symlink()))
    try:
        with tempfile.TemporaryDirectory(".partial", ".", model.parent) as partial:
            for name in (model.name, *(PureWindowsPath(location).as_posix() for location in locations)):
                copy = Path(partial, "backup", name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(model.parent / name, copy)
            move(Path(partial, "backup"), backup)
    except OSError as error:
        raise file_error(error, f"back up {shown(model)}, so it was not replaced") from error
    return backup / model.name
