"""The runtime's own CPU provider, for which compiling only optimises."""

from collections.abc import Mapping

from workbench.base.errors import WorkbenchError
from workbench.targets.backend import Backend, QdqForm, Target
from workbench.worker.messages.providers import Provider


class Cpu(Backend):
    provider = Provider.name
    kind = "CPU"
    qdq_form = QdqForm(caveat="")
    bundled = True
    lacks_bfloat16 = True

    def targets(self) -> list[Target]:
        return [Target("cpu", "CPU", self)]

    def check(self, options: Mapping[str, str]) -> None:
        if options:
            raise WorkbenchError("The cpu target takes no provider options.", f"Remove {', '.join(options)}.")

    def worker_provider(self, options: dict[str, str]) -> Provider:
        return Provider()

    def device_name(self, kind: str) -> str:
        return "NPU"
