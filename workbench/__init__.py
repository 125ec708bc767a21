"""Compile ONNX models for a laptop's NPU, with evidence of what runs where.

The names in `__all__` are the public API. Each is imported on first use, so importing the package is quick.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "1.0.0"

if TYPE_CHECKING:
    from workbench.api import (
        JobFailed,
        compile_model,
        compile_to_bytes,
        compile_to_stream,
        edit_model,
        inspect_model,
        save_recipe,
    )
    from workbench.compile.events import Finished, Notice, Progress
    from workbench.compile.report import Report
    from workbench.compile.weights import Initializer
    from workbench.errors import Cancelled, UsageError, WorkbenchError
    from workbench.model.description import Description

_HOMES = {
    "api": (
        "JobFailed",
        "compile_model",
        "compile_to_bytes",
        "compile_to_stream",
        "edit_model",
        "inspect_model",
        "save_recipe",
    ),
    "compile.events": ("Finished", "Notice", "Progress"),
    "compile.report": ("Report",),
    "compile.weights": ("Initializer",),
    "errors": ("Cancelled", "UsageError", "WorkbenchError"),
    "model.description": ("Description",),
}

__all__ = [
    "Cancelled",
    "Description",
    "Finished",
    "Initializer",
    "JobFailed",
    "Notice",
    "Progress",
    "Report",
    "UsageError",
    "WorkbenchError",
    "compile_model",
    "compile_to_bytes",
    "compile_to_stream",
    "edit_model",
    "inspect_model",
    "save_recipe",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
