"""Everything that decides a job, as one frozen record. Outside, in keywords and recipes, its options are flat."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import msgspec

from workbench.base.errors import UsageError
from workbench.base.files import portable_name
from workbench.graph.transforms.edits import Edits
from workbench.records.request.compiler import CompilerOptions
from workbench.records.request.handoff import HandoffOptions
from workbench.records.request.option import Option, Options, options_of
from workbench.records.request.package import PackageOptions
from workbench.records.request.quantization import QuantizeOptions
from workbench.records.request.samples import SampleSettings
from workbench.records.request.tuning import TuneOptions
from workbench.records.request.verification import VerifyOptions
from workbench.targets.registry import FALLBACK_TARGET, TARGETS


class Request(Options, frozen=True):
    source: str = ""
    output: Annotated[
        str,
        Option(
            "Output",
            "Each job writes DIR/<name>-<target>/.",
            "DIR",
            short_flag="-o",
            is_path=True,
            form="main",
            in_title="never",
            unset="Choose a folder",
        ),
    ] = ""
    name: Annotated[
        str | None, Option("Name", "The output's name; by default the model's.", per_model=True, in_title="never")
    ] = None
    target: str = FALLBACK_TARGET
    also_for: tuple[str, ...] = ()
    """Further targets. Planning makes a request of its own for each."""
    edits: Edits = Edits()

    compiler: CompilerOptions = CompilerOptions()
    package: PackageOptions = PackageOptions()
    quantization: QuantizeOptions = QuantizeOptions()
    tuning: TuneOptions = TuneOptions()
    verification: VerifyOptions = VerifyOptions()
    shipping: HandoffOptions = HandoffOptions()
    data: SampleSettings = SampleSettings()
    estimate: Annotated[
        bool,
        Option(
            "Estimate the latency", "Estimate the latency, or measure it if this machine has the device.", form="main"
        ),
    ] = False

    overwrite: Annotated[
        bool,
        Option(
            "Replace",
            "Replace an existing output, unless it is up to date.",
            in_recipe=False,
            shapes_output=False,
            in_title="never",
            form="none",
        ),
    ] = False
    force: Annotated[
        bool,
        Option(
            "Redo all work",
            "Do all the work again, whatever the cache holds, even if the output is up to date.",
            hint="For the next job only: do all its work again, whatever the cache holds.",
            per_model=True,
            in_recipe=False,
            shapes_output=False,
            in_title="never",
        ),
    ] = False

    @classmethod
    def of(cls, **values: Any) -> "Request":
        return cls().replace(**values)

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> "Request":
        """Raises msgspec.ValidationError, in the flat names."""
        nested: dict[str, Any] = {}
        for key, value in values.items():
            if key in _GROUPS:
                raise msgspec.ValidationError(f"Object contains unknown field `{key}`")
            group = OPTIONS[key].group if key in OPTIONS else ""
            if group:
                nested.setdefault(group, {})[key] = value
            else:
                nested[key] = value
        try:
            return msgspec.convert(nested | _edits_in(nested), cls)
        except msgspec.ValidationError as error:
            words = str(error)
            for group in _GROUPS:
                words = words.replace(f"`$.{group}.", "`$.")
            raise msgspec.ValidationError(words) from error

    @property
    def folder_name(self) -> str:
        return f"{portable_name(self.name or 'model')}-{self.target}"

    def get(self, name: str) -> Any:
        """An option by its flat name."""
        group = OPTIONS[name].group if name in OPTIONS else ""
        holder = getattr(self, group) if group else self
        return getattr(holder, name)

    def is_set(self, option: Option) -> bool:
        return bool(self.get(option.name) != option.default)

    def flat(self) -> dict[str, Any]:
        """What differs from the defaults, as plain values."""
        names = (*(name for name in self.__struct_fields__ if name not in _GROUPS), *OPTIONS)
        found = {name: msgspec.to_builtins(self.get(name)) for name in names if self.get(name) != _DEFAULTS.get(name)}
        if "edits" in found:
            del found["edits"]["more_sizes"]
            found["edits"]["dims"] = self.edits.sizes
        return found

    def replace(self, **changes: Any) -> "Request":
        """A copy with other values, which are checked."""
        try:
            return self.from_flat(self.flat() | msgspec.to_builtins(changes))
        except (msgspec.ValidationError, TypeError) as error:
            raise UsageError(f"A setting is not valid: {error}.", "Correct it and try again.") from error

    def without(self, options: Iterable[Option]) -> "Request":
        """A copy with these options at their defaults."""
        return self.replace(**{option.name: option.default for option in options})

    def with_dims(self, settled: Mapping[str, int]) -> "Request":
        """With a size for each dimension that it left to a proposal."""
        return self.replace(edits=Edits(dict(settled)).plus(self.edits))

    def with_paths(self, convert: Callable[[str], str]) -> "Request":
        """A copy with every path converted."""
        names = ["source", *(option.name for option in OPTIONS.values() if option.is_path)]
        paths = {name: convert(self.get(name)) for name in names if self.get(name)}
        return self.replace(edits=self.edits.with_paths(convert), **paths)


def _edits_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Where a dimension is given a list of sizes."""
    match values:
        case {"edits": {"dims": dict(dims)} as edits} if any(isinstance(each, list | tuple) for each in dims.values()):
            sized = Edits().with_sizes(msgspec.convert(dims, dict[str, int | list[int]]))
            return {"edits": {**edits, "dims": sized.dims, "more_sizes": sized.more_sizes}}
    return {}


OPTIONS = {option.name: option for option in options_of(Request)}
TARGET = Option(
    "Target", f"Repeatable: {', '.join(TARGETS)}.", "ID", flag="--target", name="target", type=tuple, in_title="bare"
)
"""Not among OPTIONS, since its values go to two fields: `target` and `also_for`."""
EDIT_OPTIONS = [option for option in OPTIONS.values() if option.group in ("quantization", "data")]
"""Those that saving an edited model takes too."""
_GROUPS = {option.group for option in OPTIONS.values()} - {""}
_DEFAULTS = Request()
