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


def _library(package, pattern):
    return next(Path(find_spec(package).origin).parent.glob(pattern))


def run(*command, check=True, cwd=None, **environment):
    plugin = _library("onnxruntime_qnn", "**/*onnxruntime_providers_qnn.*")
    environment = os.environ | {"PROVIDER_LIBRARY": str(plugin), "ORT_DISABLE_TELEMETRY": "1", **environment}
    result = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", env=environment, cwd=cwd
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    result.stdout = re.sub(r" # LIBNATIVE.*\n", "", result.stdout)  # the emulator's own line
    return result


def run_python(folder, *arguments, check=True):
    """With this project's package made impossible to import."""
    start = "import runpy, sys; sys.modules['workbench'] = None; del sys.argv[0]; "
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    return run(sys.executable, "-I", "-X", "utf8", "-c", start, folder / "usage/run.py", *arguments, check=check)


def build_cpp(folder):
    """Returns the command that runs the program."""
    runtime, usage = _library("onnxruntime", "capi/libonnxruntime.so.*"), folder / "usage"
    (usage / "libonnxruntime.so.1").symlink_to(runtime)
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-isystem", HEADERS, "-Wl,-rpath,$ORIGIN"]
    run("g++", *flags, usage / "main.cpp", runtime, "-o", usage / "main")
    return [usage / "main"]
