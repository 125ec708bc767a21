"""All that differs between vendors. Each has a subclass of Backend, and nothing else compares provider names.

Nothing here loads ONNX until a method is given a graph, since the window lists the targets before that.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from workbench.base.errors import WorkbenchError
from workbench.graph.number_formats import HALF, NumberFormat
from workbench.targets.chat_layout import ChatLayout, StatefulLayout
from workbench.targets.simulation import Simulator
from workbench.worker.messages.providers import Origin, Provider, RunsOn

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.rewrites.rewrite import Rewrite


@dataclass(frozen=True)
class Target:
    id: str
    label: str
    backend: "Backend"
    options: dict[str, str] = field(default_factory=dict)
    members: tuple["Target", ...] = ()
    """For a target that stands for several chips: each one's own, oldest first."""
    others: tuple["Target", ...] = ()
    """For a package that runs anywhere: the other vendors' targets, whose models are compiled on the device."""
    generation_of: str = ""
    """For one generation of a vendor's NPUs: the id of the general target, whose setup serves this one too."""

    @property
    def chips(self) -> tuple["Target", ...]:
        return self.members or (self,)

    @property
    def provider(self) -> str:
        return self.backend.provider

    @property
    def is_npu(self) -> bool:
        """Whether a provider takes nodes away from the CPU."""
        return self.backend.kind != "CPU"


@dataclass(frozen=True)
class QdqForm:
    """The quantized form that a vendor's compiler wants. Weights are symmetric int8 in all."""

    signed: bool = False
    """Symmetric signed activations, in place of unsigned ones with a zero point."""
    per_channel: bool = True
    caveat: str = "This is the QDQ form that is documented for the {label}. It was never run on one."
    """Empty if this project has run it, on the hardware or in its emulator."""


class Objection(NamedTuple):
    """To a scheme of quantization. `auto` never chooses it."""

    reason: str
    is_refusal: bool


@dataclass(frozen=True)
class Sdk:
    """A compiler whose results load only under the release that made them, or a later one."""

    name: str
    """Its key among a report's versions, and the option that chooses an older release."""
    title: str
    releases: Mapping[str, str]
    """The release of the plugin's package that brings each release of the SDK, oldest first."""


class Build(NamedTuple):
    """What sets a compiled model apart from a plain one for one chip."""

    shared_binary: bool = False
    several_chips: bool = False


class Emulator:
    """Runs a compiled model on a PC that lacks the chip."""

    label: ClassVar[str]
    runs_where: ClassVar[str]
    chips: ClassVar[str]
    """What it stands in for. It completes "Run this on ..."."""

    def refusal(self, build: Build) -> str:
        """Why it cannot load such a build; empty if it can."""
        return ""

    def seconds(self, nodes: Iterable["ir.Node"]) -> float:
        """About how long it takes to load and run them. It goes by shapes, so every PC chooses the same check."""
        raise NotImplementedError


class Explanation(NamedTuple):
    reason: str
    advice: str = "The app has no rewrite for it. It can stay on the CPU; to move it, export the model without it."


class TinyPartition(NamedTuple):
    """A partition within all these limits costs more in transfers than it saves."""

    nodes: int
    elements: int
    share: float
    """Of the largest partition's work."""


class ProgramParts(NamedTuple):
    """A vendor's share of the hand-off."""

    readme: str = ""
    python_start: str = ""
    """Statements that the chat program runs before it imports the runtime. They may use ctypes, os and sys."""


class Backend:
    # What the provider is, and where it comes from.
    provider: ClassVar[str]
    kind: ClassVar[str] = "NPU"
    """The runtime's name for the type of device."""
    genai_name: ClassVar[str | None] = None
    pci_id: ClassVar[int | None] = None
    package: ClassVar[str | None] = None
    """The plugin's name for pip; its module has underscores for the hyphens."""
    nuget: ClassVar[Mapping[str, str]] = {}
    """The plugin's NuGet package, with the version that matches pip's."""
    library: ClassVar[str] = ""
    """The plugin's file name, without prefix or suffix."""
    own_python: ClassVar[str] = ""
    """Completes "the Python of ...", for a vendor whose build replaces the standard runtime."""
    needs: ClassVar[str] = ""
    bundled: ClassVar[bool] = False
    """Installed with the app, so that it needs no download and changes only when the app does."""
    lacks_bfloat16: ClassVar[bool] = False
    """Whether such a model cannot even load, so that it is converted without fitting too."""
    speed_options: ClassVar[Mapping[str, str]] = {}
    """Defaults that every target has. Any value of the user's wins over them."""
    run_time_options: ClassVar[tuple[str, ...]] = ()
    """Those that change how a device runs a build, and neither the build, its numbers nor its estimate."""
    cache_keys: ClassVar[tuple[str, ...]] = ()
    """The options that name a cache folder."""
    chip_options: ClassVar[tuple[str, ...]] = ()
    """The options that describe one chip. A device that compiles for itself needs none."""
    least_runtime: ClassVar[str] = ""
    """The oldest ONNX Runtime that is known to load what the plugin compiles."""
    ships_fitted: ClassVar[bool] = False
    """Whether its builds are so tied to a chip and a driver that an output also holds the model to compile again."""

    # Its parts. None means that it has no such part.
    sdk: ClassVar[Sdk | None] = None
    emulator: ClassVar[Emulator | None] = None
    simulator: ClassVar[Simulator | None] = None
    chat_layout: ClassVar[ChatLayout | None] = None
    stateful_layout: ClassVar[StatefulLayout | None] = None
    tiny_partition: ClassVar[TinyPartition | None] = None
    qdq_form: ClassVar[QdqForm] = QdqForm()

    @property
    def module(self) -> str | None:
        return self.package.replace("-", "_") if self.package else None

    @property
    def needs_fixed_shapes(self) -> bool:
        return self.kind != "CPU"

    def targets(self) -> list[Target]:
        raise NotImplementedError

    def find_chip(self, hardware_id: str, processor: str) -> Target | None:
        """The target for a neural processor of this machine, if it is this vendor's."""
        if self.pci_id and self.kind == "NPU" and f"VEN_{self.pci_id:04X}" in hardware_id.upper():
            return self.targets()[0]
        return None

    # Options.

    def options_in_effect(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        """The user's options win over the target's."""
        return {**target.options, **given}

    def shipped_options(self, options: Mapping[str, str]) -> dict[str, str]:
        """The options for a program of the user's, which does not have what the worker adds."""
        return dict(options)

    def check(self, options: Mapping[str, str]) -> None:
        """Refuse values that the catalogue cannot judge."""

    def worker_provider(self, options: dict[str, str]) -> Provider:
        """`options` are those in effect."""
        return Provider(
            self.provider, options, self.kind, module=self.module, pci_id=self.pci_id, placement_record="session"
        )

    def device_name(self, kind: str) -> str:
        """What a report's "npu" stands for."""
        return kind

    def names_a_cache(self, options: Mapping[str, str]) -> bool:
        return any(key in options for key in self.cache_keys)

    def is_own_library(self, name: str) -> bool:
        """Whether a bare file name is that of a library which comes with the provider."""
        return False

    # Fitting a graph.

    def number_format(self, device_kind: str) -> NumberFormat | None:
        """What the device computes a float model in. None for float32."""
        return HALF if device_kind == "NPU" else None

    def rewrites(self) -> Sequence["Rewrite"]:
        from workbench.graph.rewrites.portable import PORTABLE

        return PORTABLE if self.kind == "NPU" else ()

    def repairs(self) -> Sequence["Rewrite"]:
        """Equal forms to try for a node that was found wrong."""
        return ()

    def advice(self, operators: Collection[str], domains: Collection[str]) -> str:
        """What to know about a model before the compiler spends minutes on it. Empty if there is nothing to say."""
        return ""

    def objection_to(self, scheme: str, *, is_transformer: bool) -> Objection | None:
        return None

    # Compiling.

    def why_no_device(self) -> str:
        """Advice for a machine on which the provider finds no device to compile for."""
        return f"It compiles only on the machine itself, and needs {self.needs}." if self.needs else ""

    def why_not_here(self) -> str:
        """Why this system cannot compile without the device, whatever is installed. Empty if that is not known."""
        return ""

    def refusal_to_build(
        self, target: Target, own_chip: Target | None, runs_on: RunsOn | None
    ) -> WorkbenchError | None:
        """Why this machine cannot compile for the target, although the provider works."""
        return None

    def hide_cpu_nodes(self, model: "ir.Model", device_kind: str) -> "ir.Model | None":
        """A copy in which the provider does not take the nodes that belong on the CPU. None if there are none."""
        from workbench.targets.hiding import with_hidden_nodes

        return with_hidden_nodes(model)

    def reveal_cpu_nodes(self, compiled: Path) -> None:
        """Undo `hide_cpu_nodes` in the compiled model."""
        from workbench.targets.hiding import reveal_nodes

        reveal_nodes(compiled)

    def sharing_options(self, *, is_last: bool) -> dict[str, str]:
        """Session options for one of several graphs that go into one binary. Empty if the provider cannot do that."""
        return {}

    def shares_weights(self, *, embedded: bool) -> bool:
        return bool(self.sharing_options(is_last=True)) and not embedded

    def joins_chips(self, versions: Mapping[str, str]) -> bool:
        """Whether that release of the provider writes one file for several chips."""
        return False

    # Reading the result.

    def require_built_as_asked(self, compiled: "ir.Model", target: Target, options: Mapping[str, str]) -> None:
        """Raise if the model's own record names other chips than the options do."""

    def chip_of(self, model: "ir.Model", context: "ir.Node") -> str | None:
        """What a compiled model was built for, given one of its EPContext nodes."""
        return context.attributes.get_string("hardware_architecture")

    def explain_refusal(self, node: "ir.Node", words: str) -> Explanation:
        """Why a node stayed on the CPU. `words` are the provider's own reason, which may be empty."""
        if words:
            return Explanation(f"The compiler refused {node.op_type}. {words}")
        return Explanation(f"The provider did not take {node.op_type} here, and gave no reason.")

    def failure_words(self, message: str, log: str) -> str:
        """The cause of a failed compile, without the provider's trail of source files."""
        return message

    def blames_a_missing_shape(self, words: str) -> bool:
        return False

    def explain_crash(self, model: "ir.Model") -> str:
        """Advice, if the model has a known cause of the compiler's crashes."""
        return ""

    def program_parts(self, origin: Origin, requires: Mapping[str, str]) -> ProgramParts:
        return ProgramParts()
