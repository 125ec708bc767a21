"""Remember the budget that a job chose by the free memory. With another, the cached chunks would be cut anew."""

from pathlib import Path

from workbench.base.input_log import stamp
from workbench.base.keys import key_of
from workbench.plans.chat.resources import free_memory
from workbench.records.request.request import Request
from workbench.stages.context import Context
from workbench.targets.choice import TargetChoice


class EarlierBudget:
    def __init__(self, request: Request, decoder: Path, choice: TargetChoice) -> None:
        job = request.package, request.quantization.quantize, choice.identity(request.compiler.session_options)
        self._key = key_of("budget", job, ascii(decoder), stamp(decoder))

    def find(self, context: Context) -> int | None:
        """In MiB. None if that much is no longer free, since smaller chunks may still fit."""
        found = context.reuse.find(self._key, int)
        return found[0] if found and found[0] * 2**20 <= free_memory() else None

    def keep(self, context: Context, budget: int) -> None:
        """Once a chunk has compiled within it."""
        context.reuse.keep(self._key, budget)
