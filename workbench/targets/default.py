"""Choose the target when the user names none."""

from workbench.targets.registry import FALLBACK_TARGET
from workbench.worker.pool import WorkerPool


def default_target(pool: WorkerPool) -> tuple[str, str]:
    """The target's id, and a notice for the user if there is one."""
    return FALLBACK_TARGET, ""
