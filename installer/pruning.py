"""Remove what the app never loads."""

from pathlib import Path

from installer.layout import SITE_PACKAGES
from installer.libraries import with_dependencies
from installer.tools import remove

_FROM_PYTHON = (
    *("Library", "Scripts", "Tools", "bin", "conda-meta", "etc", "include", "libs", "share"),
    *("Lib/idlelib", "Lib/pydoc_data", "Lib/test", "Lib/tkinter", "Lib/turtle.py", "Lib/turtledemo"),
    *("api-ms-win-*.dll", "ucrtbase.dll"),  # Windows 10 and later always load their own
    *("python.exe", "vcamp140.dll", "vccorlib140.dll"),  # launchers.py makes its own python.exe
)
_EXTENSIONS = ("DLLs/_ctypes_test.pyd", "DLLs/_test*.pyd", "DLLs/_tkinter.pyd", "DLLs/instrumented")
_FROM_PACKAGES = (
    *("mpmath/tests", "numpy/**/tests", "sympy/**/tests", "sympy/**/benchmarks", "share"),
    *("numpy/_core/include", "numpy/_core/lib", "onnx/backend/test", "shiboken6/include", "shiboken6/lib"),
    "onnxruntime/datasets",
    # `get` reads from builder.py which models the builder supports.
    *("onnxruntime_genai/models/[!b]*", "onnxruntime_genai/models/builder[!.]*"),
    # Qualcomm's own text generator and test harness, and a compiler that on x64 is also inside QnnHtp.dll.
    "onnxruntime_qnn/libs/*/Genie.dll",
    "onnxruntime_qnn/libs/*/QnnHtpNetRunExtensions.dll",
    "onnxruntime_qnn/libs/amd64/HtpPrepare.dll",
)
_FOR_DEVELOPERS = ("**/__pycache__", "**/*.cc", "**/*.h", "**/*.lib", "**/*.pdb", "**/*.pyi")


def prune_python(runtime: Path) -> None:
    _remove_all(runtime, _EXTENSIONS)
    # Beside the modules that need them, these are found with no conda environment activated.
    conda_libraries = runtime / "Library" / "bin"
    for library in with_dependencies((runtime / "DLLs").glob("*.pyd"), conda_libraries):
        if library.parent == conda_libraries and not (runtime / library.name).exists():
            library.rename(runtime / "DLLs" / library.name)
    _remove_all(runtime, _FROM_PYTHON)


def prune_packages(runtime: Path) -> None:
    packages = runtime / SITE_PACKAGES
    _remove_all(packages, _FROM_PACKAGES)
    for operators in packages.glob("netron/*-metadata.json"):
        if operators.name != "onnx-metadata.json":
            remove(operators)
    _remove_all(runtime, _FOR_DEVELOPERS)
    for folder in sorted(runtime.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _remove_all(folder: Path, patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            remove(path)
