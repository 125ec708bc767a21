"""Fetch what the tests would otherwise skip without, on Linux. Prints the variables that name it, for a shell."""

import shlex
import shutil
import sys
from pathlib import Path

from installer.downloads import conda_environment
from installer.layout import PROJECT
from installer.tools import Failure, run

_OPENVINO_RUNTIME, _OPENVINO = "onnxruntime-openvino==1.24.1", "2025.4.1"
_GENAI = "onnxruntime-genai==0.12.2"
"""The release for that runtime."""


def cpp_headers(work: Path) -> Path:
    """An older release's, since the programs must build with Windows ML's too."""
    folder = conda_environment(work / "onnxruntime-headers", "--no-deps", "onnxruntime-cpp=1.24.*=*_cpu")
    return next(folder.rglob("onnxruntime_cxx_api.h")).parent


def openvino_python(work: Path) -> Path:
    """Its wheel lacks OpenVINO's IR front end, without which the provider cannot load what it compiles."""
    folder = work / "openvino"
    python = folder / "bin" / "python"
    run("uv", "venv", "--allow-existing", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--python", python, _OPENVINO_RUNTIME)
    run("uv", "pip", "install", "--python", python, "--no-deps", _GENAI)  # or the standard runtime comes along
    parts = conda_environment(work / "openvino-parts", "--no-deps", f"libopenvino-ir-frontend={_OPENVINO}", "pugixml")
    (libraries,) = folder.glob("lib/*/site-packages/onnxruntime/capi")
    for library in parts.glob("lib/*.so.*"):
        shutil.copy(library, libraries)
    return python


def main() -> None:
    work = PROJECT / "build" / "toolchains"
    work.mkdir(parents=True, exist_ok=True)
    try:
        variables = {"ONNXRUNTIME_HEADERS": cpp_headers(work), "OPENVINO_PYTHON": openvino_python(work)}
    except Failure as failure:
        sys.exit(str(failure))
    for name, path in variables.items():
        print(f"export WORKBENCH_TEST_{name}={shlex.quote(str(path))}")


if __name__ == "__main__":
    main()
