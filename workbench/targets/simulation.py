"""What a vendor's compiler can tell of a graph's speed without the device."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class SimulatedPartition:
    microseconds: float
    low: float
    high: float
    memory_bytes: int | None = None
    spill_bytes: int | None = None
    is_complete: bool = True
    uncosted: tuple[str, ...] = ()


class Simulator:
    stand_in: ClassVar[bool] = False
    """Whether it simulates another chip than the target's."""

    def options(self, options: Mapping[str, str]) -> dict[str, str]:
        """From the options in effect, those of a compile that simulates."""
        raise NotImplementedError

    def read(self, profile: str) -> list[SimulatedPartition]:
        raise NotImplementedError
