"""Choose the target when the user names none."""

from collections.abc import Callable

from workbench.targets.backend import Target
from workbench.targets.choice import Setup, TargetChoice, remembered
from workbench.targets.hardware import find_chips
from workbench.targets.registry import FALLBACK_TARGET, TARGETS
from workbench.targets.status import TargetStatus, check_target, read_status
from workbench.worker.messages.providers import SurveyProvider
from workbench.worker.pool import WorkerPool


def default_target(pool: WorkerPool) -> tuple[str, str]:
    """The target's id, and a notice for the user if there is one. Only an Intel or AMD NPU makes it ask a worker."""

    def status_of(target: Target) -> TargetStatus:
        setup = remembered(target.id)
        if setup != Setup():
            return check_target(target, setup)
        with pool.lease() as worker:
            return read_status(TargetChoice(target), lambda choice: worker.call(SurveyProvider(choice.provider())))

    return choose_default(status_of)


def choose_default(status_of: Callable[[Target], TargetStatus]) -> tuple[str, str]:
    targets = (TARGETS[chip.target] for chip in find_chips())
    own = next((target for target in targets if target.backend.kind == "NPU"), None)
    if own is None:
        return FALLBACK_TARGET, ""
    if own.backend.bundled:
        return own.id, ""
    status = status_of(own)
    if status.ready:
        return own.id, ""
    return FALLBACK_TARGET, (
        f"This machine's {own.label} is not ready, so the target is {TARGETS[FALLBACK_TARGET].label}. "
        f"{status.reason}\n{status.advice}"
    )
