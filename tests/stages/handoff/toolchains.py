"""Run the sample programs as an app's developer would."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

HEADERS = os.environ.get("WORKBENCH_TEST_ONNXRUNTIME_HEADERS")

needs_cpp = pytest.mark.skipif(
    not (HEADERS and shutil.which("g++") and sys.platform == "linux"),
    reason="needs Linux, g++, and the folder of onnxruntime_cxx_api.h in WORKBENCH_TEST_ONNXRUNTIME_HEADERS",
)
needs_dotnet = pytest.mark.skipif(
    not os.environ.get("WORKBENCH_TEST_DOTNET"), reason="needs the .NET SDK, NuGet, and WORKBENCH_TEST_DOTNET=1"
)


def _library(package, pattern):
    return next(Path(find_spec(package).origin).parent.glob(pattern))


def plugin():
    return _library("onnxruntime_qnn", "**/*onnxruntime_providers_qnn.*")


def cache():
    """Where the programs of this test keep what they compile."""
    return Path(os.environ["WORKBENCH_HOME"], "npu-loader")


def run(*command, check=True, cwd=None, **environment):
    own = {"PROVIDER_LIBRARY": str(plugin()), "ORT_DISABLE_TELEMETRY": "1"}
    own |= dict.fromkeys(("XDG_CACHE_HOME", "LOCALAPPDATA"), str(cache().parent))
    return _run(command, check, cwd, os.environ | own | environment)


def _run(command, check=True, cwd=None, environment=None):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", env=environment, cwd=cwd
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    result.stdout = re.sub(r" # LIBNATIVE.*\n", "", result.stdout)  # the emulator's own line
    return result


def run_python(folder, *arguments, check=True, without=(), **environment):
    """With this project's package made impossible to import, and the modules in `without`."""
    start = f"import runpy, sys; sys.modules.update(dict.fromkeys({['workbench', *without]})); del sys.argv[0]; "
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    command = (sys.executable, "-I", "-X", "utf8", "-c", start, folder / "usage/run.py", *arguments)
    return run(*command, check=check, **{"PROVIDER_LIBRARY": "", **environment})


def build_cpp(folder):
    """Returns the command that runs the program."""
    runtime, usage = _library("onnxruntime", "capi/libonnxruntime.so.*"), folder / "usage"
    (usage / "libonnxruntime.so.1").symlink_to(runtime)
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-isystem", HEADERS, "-Wl,-rpath,$ORIGIN"]
    _run(["g++", *flags, usage / "main.cpp", runtime, "-o", usage / "main"])
    return [usage / "main"]


def build_csharp(folder, *options):
    """Returns the command that runs the program. It has no plugin beside it."""
    built = folder / "usage" / "bin"
    _run(["dotnet", "build", folder / "usage", "--output", built, *options])
    for each in built.rglob("*onnxruntime_providers_qnn.*"):
        each.unlink()
    return ["dotnet", built / "usage.dll"]
