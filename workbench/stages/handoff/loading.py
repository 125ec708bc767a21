"""How an app opens a compiled model."""

from collections.abc import Sequence

from msgspec import Struct

from workbench.records.report.report import Member
from workbench.targets.backend import ProgramParts
from workbench.targets.registry import titled
from workbench.worker.messages.providers import Origin

EMULATOR_FOLDER = "emulator"
FITTED_WEIGHTS = "fitted.data"


def fitted_name(build: str) -> str:
    return f"{build.removesuffix('_ctx.onnx')}_fitted.onnx"


class Loading(Struct, frozen=True, kw_only=True):
    provider: str | None = None
    """None where the runtime's own CPU provider does."""
    origin: Origin = Origin("built_in")
    kind: str = "CPU"
    """The type of device to prefer, or OpenVINO's name for one of several, as in GPU.1."""
    options: dict[str, str] = {}
    session_options: dict[str, str] = {}
    library: str = ""
    """The plugin's file name without prefix or suffix, where it is known."""
    nuget: dict[str, str] = {}
    """The plugin's package, with its version."""
    preloads_runtime: bool = False
    """Whether the plugin may link to onnxruntime.dll."""
    requires: dict[str, str] = {}
    """The least version of each part that loads the model."""
    vendor: ProgramParts = ProgramParts()
    emulator_refusal: str = ""
    """Why the vendor's emulator cannot load the model, if it cannot."""
    emulated_chips: str = ""
    members: tuple[Member, ...] = ()
    """Of a package for any PC. The other fields then describe its first."""
    has_fitted: bool = False
    """Whether each build has its fitted model beside it."""

    def with_fitted(self, builds: Sequence[str]) -> list[str]:
        return [*builds, *map(fitted_name, builds)] if self.has_fitted else list(builds)

    @property
    def device_type(self) -> str:
        return next((kind for kind in ("GPU", "CPU") if self.kind.startswith(kind)), "NPU")

    @property
    def least_versions(self) -> list[tuple[str, str]]:
        return titled(self.requires)

    @property
    def emulator_error(self) -> str:
        return f"{self.emulator_refusal} Run this on {self.emulated_chips}."
