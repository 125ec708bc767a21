"""What opening a model tells. These records need no ONNX library."""

from msgspec import Struct


class TensorInfo(Struct, frozen=True):
    name: str
    dtype: str
    shape: tuple[int | str, ...] | None

    @property
    def shape_text(self) -> str:
        if self.shape is None:
            return "any shape"
        return " × ".join(map(str, self.shape)) or "scalar"

    @property
    def array_type(self) -> str:
        """NumPy's name for the type of its arrays. NumPy has no bfloat16, so a session takes that as float32."""
        return {"string": "str", "bfloat16": "float32"}.get(self.dtype, self.dtype)


class Dimension(Struct, frozen=True):
    """A size that the inputs leave open. One with a `formula` follows from others."""

    name: str
    inputs: tuple[str, ...]
    proposal: int | None = None
    basis: str = ""
    formula: str | None = None


class WeightFile(Struct, frozen=True):
    name: str
    bytes: int


class CompiledFor(Struct, frozen=True):
    provider: str
    chip: str | None
    sdk: str | None
    partitions: int
    unloadable: str | None = None
    """Why this machine's runtime is too old for it."""


class CacheInfo(Struct, frozen=True):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    bytes_per_token: int | None


class VariantInfo(Struct, frozen=True):
    """One of a model package's. `file` is relative to the package."""

    component: str
    name: str
    provider: str
    file: str


class StepAdvice(Struct, frozen=True):
    """What the configs beside a model say of its steps."""

    proposed: tuple[str, ...] = ()
    """For the source as it is, each as `SIDE:STEP`."""
    warnings: tuple[str, ...] = ()
    """Where the steps that are given contradict the configs, or fall short of them."""


class Description(Struct, frozen=True):
    path: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    dimensions: tuple[Dimension, ...]
    nodes: int
    operators: dict[str, int]
    opsets: dict[str, int]
    precision: str
    weight_bytes: int
    weight_files: tuple[WeightFile, ...]
    producer: str
    compiled: CompiledFor | None
    cache: CacheInfo | None
    variant: VariantInfo | None = None
    """For a model package: the one that is described."""
    variants: tuple[VariantInfo, ...] = ()
    """All that its component has."""
    steps: StepAdvice = StepAdvice()
