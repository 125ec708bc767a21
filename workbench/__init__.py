"""Compile ONNX models for a laptop's NPU, with evidence of what runs where.

The names below are the public API; docs/python.md is its manual. Each is imported on first use, so that importing the
package is quick and needs only the standard library.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "1.1.0"

if TYPE_CHECKING:
    from workbench.api import (
        JobFailed,
        check_output,
        compare_outputs,
        compile_model,
        compile_to_bytes,
        compile_to_stream,
        edit_model,
        evaluate,
        get_model,
        inspect_model,
        read_report,
        save_recipe,
        try_model,
    )
    from workbench.cache import clear_cache
    from workbench.compiler.weights import Initializer
    from workbench.errors import Cancelled, UsageError, WorkbenchError
    from workbench.events import Notice, Progress
    from workbench.genai.config.document import GenAIConfig
    from workbench.jobs.events import Finished
    from workbench.jobs.readiness import download_provider, list_targets, self_test, set_up_target
    from workbench.kept_chunks import clear_kept_chunks
    from workbench.model.creating import Node, create_model
    from workbench.model.description import Description
    from workbench.model.text import parse_model
    from workbench.pipeline.asking import ask
    from workbench.pipeline.chat.conversation import Conversation
    from workbench.pipeline.reply import Reply
    from workbench.preview.opening import preview_model
    from workbench.report.report import Report

_HOMES = {
    "api": "JobFailed compile_model compile_to_bytes compile_to_stream edit_model inspect_model save_recipe "
    "check_output compare_outputs evaluate get_model read_report try_model",
    "cache": "clear_cache",
    "compiler.weights": "Initializer",
    "events": "Notice Progress",
    "jobs.events": "Finished",
    "jobs.readiness": "download_provider list_targets self_test set_up_target",
    "report.report": "Report",
    "errors": "Cancelled UsageError WorkbenchError",
    "genai.config.document": "GenAIConfig",
    "pipeline.asking": "ask",
    "pipeline.chat.conversation": "Conversation",
    "pipeline.reply": "Reply",
    "kept_chunks": "clear_kept_chunks",
    "model.creating": "Node create_model",
    "model.description": "Description",
    "model.text": "parse_model",
    "preview.opening": "preview_model",
}

__all__ = [
    "Cancelled",
    "Conversation",
    "Description",
    "Finished",
    "GenAIConfig",
    "Initializer",
    "JobFailed",
    "Node",
    "Notice",
    "Progress",
    "Reply",
    "Report",
    "UsageError",
    "WorkbenchError",
    "ask",
    "check_output",
    "clear_cache",
    "clear_kept_chunks",
    "compare_outputs",
    "compile_model",
    "compile_to_bytes",
    "compile_to_stream",
    "create_model",
    "download_provider",
    "edit_model",
    "evaluate",
    "get_model",
    "inspect_model",
    "list_targets",
    "parse_model",
    "preview_model",
    "read_report",
    "save_recipe",
    "self_test",
    "set_up_target",
    "try_model",
]

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
