"""Refuse early a package that this machine cannot hold."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import psutil

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes


def free_memory() -> int:
    return psutil.virtual_memory().available


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def require_memory(needed: int, least: int) -> None:
    """`least` is what the smallest possible chunks would need."""
    free = free_memory()
    if needed > free:
        raise WorkbenchError(
            f"Compiling needs about {format_bytes(needed)} of memory, and {format_bytes(free)} is free.",
            f"Close other programs, or set --memory-budget to {free // 2**20 * 9 // 10} or less."
            if least < free * 0.9
            else "Close other programs, or compile on a larger PC: it needs no NPU, and the result can be moved.",
        )


def require_disk(folder: Path, copied: Iterable[Path], compiled_bytes: int) -> None:
    needed = compiled_bytes + sum(path.stat().st_size for path in copied)
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise WorkbenchError(
            f"The output needs about {format_bytes(needed)} of disk space, and {format_bytes(free)} is free.",
            "Free some space, or choose a folder on another disk.",
        )
