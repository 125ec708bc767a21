"""Quantize to a scheme and, where that misses the guard, raise the fewest layers that cure it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import onnx_ir as ir

from workbench.records.request.quantization import Scheme
from workbench.samples.figures import Figures
from workbench.stages.context import Context
from workbench.stages.quantize.guard import Guard, miss_of
from workbench.stages.quantize.layers import FLOAT, PRODUCTS, Layer
from workbench.stages.quantize.quantizer import Quantizer
from workbench.stages.quantize.ranking import rank_layers

_BITS = {"w8a8": 8, "w8a16": 16}
_RANKING_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class JudgedModel:
    """A model in one precision, with the guard's figures. `miss` says why it fails the guard, if it does."""

    scheme: Scheme | Literal["float"]
    raised: Mapping[Layer, int]
    model: ir.Model
    figures: Figures
    miss: str


class Search:
    """The methods raise TaskFailed or WorkerDied."""

    def __init__(self, context: Context, quantizer: Quantizer, guard: Guard, seconds: float) -> None:
        self._context, self.quantizer, self.guard, self._seconds = context, quantizer, guard, seconds
        self._layers = quantizer.layers
        self._judged: dict[object, JudgedModel] = {}
        self._taken: Callable[[], float] | None = None
        self.rankings: dict[int, dict[Layer, float]] = {}

    def trial(self, scheme: Scheme, raised: Mapping[Layer, int] | None = None) -> JudgedModel:
        raised = raised or {}
        widths = self._layers.widths(_BITS[scheme], raised)
        key = frozenset(widths.items())
        if key not in self._judged:
            title = f"{scheme} with {len(raised):,} raised" if raised else scheme
            self._context.progress("quantize", title)
            model = self.quantizer.quantized(widths)
            figures = self.guard.judge(model, title)
            self._judged[key] = JudgedModel(scheme, raised, model, figures, miss_of(figures))
        return replace(self._judged[key], scheme=scheme, raised=raised)

    def best(self, scheme: Scheme) -> JudgedModel:
        """One that passes, or else the last that was tried."""
        plain = self.trial(scheme)
        if not plain.miss:
            return plain
        self._taken = self._taken or self._context.reuse.stopwatch()
        if scheme == "w8a16":
            return self._with_floats()
        wide = self.best("w8a16")
        if wide.miss:
            return replace(wide, scheme=scheme, raised=dict.fromkeys(self._layers.all, 16) | dict(wide.raised))
        order = [layer for layer in self._ranked(8) if layer.values]
        return self._fewest(
            lambda count: self.trial(scheme, dict.fromkeys(order[:count], 16) | dict(wide.raised)), len(order)
        )

    def _with_floats(self) -> JudgedModel:
        """Half of the products at most, or the scheme's name would mislead."""
        order, floats, most = list(self._ranked(16)), set[ir.Node](), 0
        products = {node for node in self._layers.body if node.op_type in PRODUCTS}
        for layer in order:
            floats |= layer.nodes
            if len(floats & products) > len(products) / 2:
                break
            most += 1
        return self._fewest(lambda count: self.trial("w8a16", dict.fromkeys(order[:count], FLOAT)), most)

    def _fewest(self, raising: Callable[[int], JudgedModel], most: int) -> JudgedModel:
        """Bisect. When time is up, the fewest that are known to pass will do."""
        missing, best = 0, raising(most)
        while not best.miss and most - missing > 1 and self._taken and self._taken() < self._seconds:
            # Harm is mostly in a few layers, so the middle is taken on a logarithmic scale.
            middle = min(max(round(((missing + 1) * most) ** 0.5), missing + 1), most - 1)
            found = raising(middle)
            if found.miss:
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
