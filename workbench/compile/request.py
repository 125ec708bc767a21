"""Everything that decides a job, as one frozen, serialisable record."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from workbench.errors import UsageError
from workbench.files import portable_name
from workbench.targets.registry import FALLBACK_TARGET
from workbench.transforms.edits import Edits

Optimize = Literal["none", "basic", "extended", "all"]
Weights = Literal["auto", "external", "embedded", "reuse"]
Verify = Literal["none", "load", "full"]
Positive = Annotated[int, Meta(gt=0, lt=2**31)]


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    source: str = ""
    output: str = ""
    name: str | None = None
    target: str = FALLBACK_TARGET
    edits: Edits = Edits()
    fit: bool = True

    embed: bool = False
    # The compile API's own default, no optimisation, leaves shape arithmetic that splits the model.
    optimize: Optimize = "basic"
    weights: Weights = "auto"
    weights_threshold: Annotated[int, Meta(ge=0)] | None = None
    options: dict[str, str] = {}
    session_options: dict[str, str] = {}
    python: str | None = None
    provider_library: str | None = None

    window: Positive = 64
    context_length: Positive | None = None
    share_weights: bool = True
    memory_budget: Positive | None = None
    """MiB for compiling one chunk of a GenAI decoder."""
    parts: dict[str, str] = {}
    """The parts of a GenAI folder to compile, each with its target. Empty means the decoder, for `target`."""

    verify: Verify = "load"
    inputs: str | None = None
    min_cosine: Annotated[float, Meta(ge=-1, le=1)] = 0.99
    max_error: Annotated[float, Meta(ge=0)] = 0.1
    min_agreement: Annotated[float, Meta(ge=0, le=1)] = 0.8
    require_full_npu: bool = False

    overwrite: bool = False
    force: bool = False

    @property
    def folder_name(self) -> str:
        return f"{portable_name(self.name or 'model')}-{self.target}"

    def but(self, **changes: Any) -> "Request":
        """A copy with other values, which are checked."""
        try:
            return msgspec.convert(msgspec.to_builtins({**msgspec.structs.asdict(self), **changes}), Request)
        except (msgspec.ValidationError, TypeError) as error:
            raise UsageError(f"A setting is not valid: {error}.", "Correct it and try again.") from error
