"""Quantize to a scheme and, where that misses the guard, raise the fewest layers that cure it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from workbench.records.report.quantization import Precision
from workbench.records.request.quantization import Scheme
from workbench.samples.figures import Figures
from workbench.stages.context import Context
from workbench.stages.quantize.guard import Guard
from workbench.stages.quantize.layers import FLOAT, PRODUCTS, Layer
from workbench.stages.quantize.quantizer import Quantizer
from workbench.stages.quantize.ranking import rank_layers

_BITS = {"w8a8": 8, "w8a16": 16}
_RANKING_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Trial:
    scheme: Precision
    raised: Mapping[Layer, int]
    model: ir.Model
    figures: Figures
    miss: str


class Search:
    """The methods raise TaskFailed or WorkerDied."""

    def __init__(self, context: Context, quantizer: Quantizer, guard: Guard, seconds: float) -> None:
        self._context, self.quantizer, self.guard, self._seconds = context, quantizer, guard, seconds
        self._layers = quantizer.layers
        self._trials: dict[object, Trial] = {}
        self._ends: float | None = None
        self.rankings: dict[int, dict[Layer, float]] = {}

    def trial(self, scheme: Scheme, raised: Mapping[Layer, int] | None = None) -> Trial:
        raised = raised or {}
        widths = self._layers.widths(_BITS[scheme], raised)
        if (known := self._trials.get(key := frozenset(widths.items()))) is None:
            title = scheme + f" with {len(raised):,} raised" * bool(raised)
            self._context.progress("quantize", title)
            figures = self.guard.judge(model := self.quantizer.quantized(widths), title)
            known = self._trials[key] = Trial(scheme, raised, model, figures, self.guard.miss(figures))
        return Trial(scheme, raised, known.model, known.figures, known.miss)

    def best(self, scheme: Scheme) -> Trial:
        """One that passes, or else the last that was tried."""
        if not (plain := self.trial(scheme)).miss:
            return plain
        self._ends = self._ends or time.monotonic() + self._seconds
        if scheme == "w8a16":
            return self._with_floats()
        if (wide := self.best("w8a16")).miss:
            return Trial(
                scheme, dict.fromkeys(self._layers.all, 16) | dict(wide.raised), wide.model, wide.figures, wide.miss
            )
        order = [layer for layer in self._ranked(8) if layer.values]
        return self._fewest(
            lambda count: self.trial(scheme, dict.fromkeys(order[:count], 16) | dict(wide.raised)), len(order)
        )

    def _with_floats(self) -> Trial:
        """Half of the products at most, or the scheme's name would mislead."""
        order, floats, most = list(self._ranked(16)), set[ir.Node](), 0
        products = {node for node in self._layers.body if node.op_type in PRODUCTS}
        for layer in order:
            if len((floats := floats | layer.nodes) & products) > len(products) / 2:
                break
            most += 1
        return self._fewest(lambda count: self.trial("w8a16", dict.fromkeys(order[:count], FLOAT)), most)

    def _fewest(self, raising: Callable[[int], Trial], most: int) -> Trial:
        """Bisect. When time is up, the fewest that are known to pass will do."""
        missing, best = 0, raising(most)
        while not best.miss and most - missing > 1 and time.monotonic() < (self._ends or 0):
            # Harm is mostly in a few layers, so the middle is taken on a logarithmic scale.
            middle = min(max(round(((missing + 1) * most) ** 0.5), missing + 1), most - 1)
            if (found := raising(middle)).miss:
                missing = middle
            else:
                most, best = middle, found
        return best

    def _ranked(self, bits: int) -> dict[Layer, float]:
        if bits not in self.rankings:
            self.rankings[bits] = rank_layers(
                self._context, self.quantizer, self.guard, bits, _RANKING_SHARE * self._seconds
            )
        return self.rankings[bits]
