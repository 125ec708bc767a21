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
        export_output,
        get_model,
        inspect_model,
        read_report,
        save_recipe,
        try_model,
    )
    from workbench.app.cache import cache_status, clear_cache, set_cache_limit
    from workbench.app.preview.opening import preview_model
    from workbench.base.cache import clear_kept_chunks
    from workbench.base.errors import Cancelled, UsageError, WorkbenchError
    from workbench.base.events import Count, JobStep, Notice, Progress
    from workbench.genai.config.document import GenAIConfig
    from workbench.graph.model.creating import Node, create_model
    from workbench.graph.model.description import Description
    from workbench.graph.model.text import parse_model
    from workbench.jobs.events import Finished
    from workbench.jobs.readiness import download_provider, list_targets, self_test, set_up_target
    from workbench.plans.asking import ask
    from workbench.plans.chat.conversation import Conversation
    from workbench.plans.reply import Reply
    from workbench.records.report.report import Report
    from workbench.stages.compile.weights import Initializer

_HOMES = {
    "api": "JobFailed compile_model compile_to_bytes compile_to_stream edit_model inspect_model save_recipe "
    "check_output compare_outputs evaluate export_output get_model read_report try_model",
    "app.cache": "cache_status clear_cache set_cache_limit",
    "app.preview.opening": "preview_model",
    "base.cache": "clear_kept_chunks",
    "base.errors": "Cancelled UsageError WorkbenchError",
    "base.events": "Count JobStep Notice Progress",
    "genai.config.document": "GenAIConfig",
    "graph.model.creating": "Node create_model",
    "graph.model.description": "Description",
    "graph.model.text": "parse_model",
    "jobs.events": "Finished",
    "jobs.readiness": "download_provider list_targets self_test set_up_target",
    "plans.asking": "ask",
    "plans.chat.conversation": "Conversation",
    "plans.reply": "Reply",
    "records.report.report": "Report",
    "stages.compile.weights": "Initializer",
}

__all__ = [
    "Cancelled",
    "Conversation",
    "Count",
    "Description",
    "Finished",
    "GenAIConfig",
    "Initializer",
    "JobFailed",
    "JobStep",
    "Node",
    "Notice",
    "Progress",
    "Reply",
    "Report",
    "UsageError",
    "WorkbenchError",
    "ask",
    "cache_status",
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
    "export_output",
    "get_model",
    "inspect_model",
    "list_targets",
    "parse_model",
    "preview_model",
    "read_report",
    "save_recipe",
    "self_test",
    "set_cache_limit",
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
