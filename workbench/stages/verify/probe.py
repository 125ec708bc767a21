"""An input that a model is checked on."""

from dataclasses import dataclass
from typing import Literal

from workbench.samples.sample import Sample

Trust = Literal["real", "likely", "guess"]
"""Whether the model is known to get such an input, gets inputs in its range, or may never get that range."""


@dataclass(frozen=True)
class Probe:
    sample: Sample
    """The name of a generated one completes "on ...". That of the user's is private."""
    trust: Trust
