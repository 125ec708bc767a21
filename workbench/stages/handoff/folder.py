"""Write the README and the sample programs into an output."""

from collections.abc import Mapping
from pathlib import Path

README = "README.md"
CHECK_INDEX = "check/samples.json"
CHECK_PROMPTS = "check/prompts.json"
PROGRAMS = {"Python": "usage/run.py", "C#": "usage/Program.cs", "C++": "usage/main.cpp"}
LOADERS = ("usage/npu_loader.py", "usage/NpuLoader.cs", "usage/npu_loader.h")


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    """A file that is there already, such as a README carried over from the source, is left as it is."""
    taken = {path.relative_to(folder).as_posix().lower() for path in folder.rglob("*") if path.is_file()}
    for name, text in texts.items():
        if not taken & {name.lower(), name.lower().partition("/")[0]}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
