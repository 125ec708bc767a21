"""Inputs for a model whose domain nothing tells: the usual ranges, and those that its constants suggest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.exact.bounds import input_bounds
from workbench.graph.transforms.rounding import as_half
from workbench.graph.transforms.values import Array, is_used
from workbench.graph.transforms.work import elements_of
from workbench.samples.sample import Feeds, Sample
from workbench.stages.verify.input_roles import (
    Role,
    extreme_rows,
    is_like_a_picture,
    is_like_sound,
    is_named_as_sound,
    role_of,
    table_rows,
)
from workbench.stages.verify.inputs import plausible
from workbench.stages.verify.probe import Probe, Trust
from workbench.stages.verify.realistic import speech
from workbench.stages.verify.suggested_ranges import suggested_values

_REAL_SHARE = 0.7
"""Of a padded input."""
_FEW_VALUES, _ONE_OR_TWO = 8, 2
_DRAWS_OF_FEW = 2
_WHOLE_NUMBERS = {
    "whole numbers up to 100": (2, 100),
    "whole numbers up to 30,000": (2100, 30_000),
    "whole numbers up to 16 million": (100_000, 2**24),
    "whole numbers past 32 bits": (2**32, 2**40),
}
_SOUND_RATE = 16_000
_LATE_POSITION = 4500

_Draw = Callable[[tuple[int, ...]], Array]


def range_probes(model: ir.Model, *, is_preprocessed: bool) -> Iterator[Probe]:
    """The first is the most usual. Shapes must be inferred. Raises WorkbenchError for an input that cannot be made."""
    maker = _Maker(model)
    yield from maker.usual()
    yield from maker.suggested()
    if not is_preprocessed:
        yield from maker.raw_media()
    if _has_fixed_work(model):
        yield from maker.large_numbers()


def with_extreme_rows(model: ir.Model, probe: Probe) -> Probe | None:
    """The probe with every other index replaced by an extreme row of its table. None if there is no such table."""
    feeds = dict(probe.sample.feeds)
    masks = [feeds[value.name or ""] for value in fed_inputs(model.graph) if role_of(value) == Role.MASK]
    changed = False
    for value in fed_inputs(model.graph):
        rows = extreme_rows(value) if role_of(value) == Role.INDEX else []
        if not rows:
            continue
        ids = feeds[value.name or ""] = feeds[value.name or ""].copy()
        is_real = next((mask != 0 for mask in masks if mask.shape == ids.shape), np.ones(ids.shape, bool))
        places = np.flatnonzero(is_real)[: probe.sample.length][::-2]
        ids.flat[places] = np.resize(rows, len(places))
        changed = True
    sample = replace(probe.sample, name="the tokens with the most extreme embeddings", feeds=feeds)
    return Probe(sample, "guess" if probe.trust == "guess" else "likely") if changed else None


def _has_fixed_work(model: ir.Model) -> bool:
    """If not, a large input may be a size or a count, and take all the memory or time there is."""
    nodes = list(model.graph.all_nodes())
    is_open = any(elements_of(value) is None for node in nodes for value in node.outputs if is_used(value))
    return not is_open and not any(node.op_type in ("Loop", "Scan") for node in nodes)


class _Maker:
    def __init__(self, model: ir.Model) -> None:
        self._model, self._random = model, np.random.default_rng(0)
        self._inputs = list(fed_inputs(model.graph))
        self._first = self._plausible()
        self._floats = self._with_role(Role.FLOAT)
        is_free = self._floats or self._with_role(Role.INTEGER)
        self._trust: Trust = "guess" if is_free else "likely"

    def usual(self) -> Iterator[Probe]:
        random, floats, integers = self._random, self._floats, self._with_role(Role.INTEGER)
        name = "standard normal values" if floats else "generated inputs"
        yield Probe(Sample(name, self._padded(self._first)), self._trust)

        others = self._drawn(self._with_role(Role.FLAG), lambda shape: np.asarray(random.random(shape) < 0.5))
        others |= self._drawn(floats, lambda shape: 2 * random.standard_normal(shape))
        for value in self._with_role(Role.FLAG):
            if elements_of(value) == 1:  # so that the other branch runs
                others[value.name or ""] = ~self._first[value.name or ""]
        yield self._probe("values with a spread of 2" if floats else "inputs without padding", others, self._trust)

        positive = self._drawn(floats, lambda shape: random.uniform(0.02, 1, shape))
        positive |= self._drawn(integers, lambda shape: random.integers(1, 3, shape))
        if positive:
            yield self._probe("values from 0 to 1" if floats else "small whole numbers", positive)
        yield from self._over(floats, "values with a spread of 0.1", lambda shape: random.normal(0, 0.1, shape))

    def suggested(self) -> Iterator[Probe]:
        found = {value.name or "": suggested_values(value, self._random) for value in self._floats}
        known = {name: each for name, each in found.items() if each}
        if not known:
            return
        low = min(float(each.values.min()) for each in known.values())
        high = max(float(each.values.max()) for each in known.values())
        feeds = {name: np.asarray(each.values, self._first[name].dtype) for name, each in known.items()}
        is_told = len(known) == len(found) and all(each.is_centred for each in known.values())
        name = f"values from {low:.3g} to {high:.3g}, as the model's constants suggest"
        yield self._probe(name, feeds, "likely" if is_told else "guess")

    def raw_media(self) -> Iterator[Probe]:
        pictures = list(filter(is_like_a_picture, self._floats))
        yield from self._over(pictures, "pixels from 0 to 255", lambda shape: self._random.integers(0, 256, shape))
        sounds = list(filter(is_like_sound, self._floats))
        if not sounds:
            return
        trust: Trust = "likely" if all(map(is_named_as_sound, sounds)) else "guess"
        yield self._probe("generated speech from -1 to 1", self._speech(sounds, 0.8), trust)
        yield self._probe("quiet generated speech", self._speech(sounds, 0.05), trust)
        yield self._probe("generated speech from -32,768 to 32,767", self._speech(sounds, 16_000))

    def large_numbers(self) -> Iterator[Probe]:
        random = self._random
        numbers = [value for value in self._with_role(Role.FLOAT, Role.SETTING) if value.dtype == ir.DataType.FLOAT]
        few = [value for value in numbers if (elements_of(value) or 0) <= _FEW_VALUES]
        yield from self._over(few, "values from 1 to 10", lambda shape: random.uniform(1, 10, shape))
        single = [value for value in self._floats if (elements_of(value) or 0) <= _ONE_OR_TWO]
        yield from self._over(single, "values up to 1,000", lambda shape: random.uniform(500, 1000, shape))

        for name, (low, high) in _WHOLE_NUMBERS.items():
            integers = [value for value in self._with_role(Role.INTEGER) if input_bounds(value).high >= high]
            is_few = sum(elements_of(value) or 0 for value in integers) <= _FEW_VALUES
            for _ in range(_DRAWS_OF_FEW if is_few else 1):  # one number may be exact by luck
                yield from self._over(integers, name, self._between(low, high))

        late = {}
        for value in self._with_role(Role.POSITION):
            positions = self._first[value.name or ""]
            last = min((table_rows(value) or _LATE_POSITION + positions.shape[-1]) - 1, np.iinfo(positions.dtype).max)
            late[value.name or ""] = positions + max(last - int(positions.max(initial=0)), 0)
        if late:
            yield self._probe("late positions", late)

    def _with_role(self, *roles: Role) -> list[ir.Value]:
        return [value for value in self._inputs if role_of(value) in roles]

    def _plausible(self) -> Feeds:
        return {value.name or "": plausible(value, self._model, self._random) for value in self._inputs}

    def _padded(self, feeds: Feeds) -> Feeds:
        padded = dict(feeds)
        for value in self._with_role(Role.MASK):
            mask = padded[value.name or ""] = feeds[value.name or ""].copy()
            if mask.ndim:
                mask[..., max(1, round(_REAL_SHARE * mask.shape[-1])) :] = 0
        for value in self._with_role(Role.LENGTH):
            full = feeds[value.name or ""]
            odd = np.asarray(_REAL_SHARE * full, full.dtype) | 1  # half precision holds no large odd number
            padded[value.name or ""] = np.asarray(np.minimum(odd, full))
        return padded

    def _drawn(self, values: Sequence[ir.Value], draw: _Draw) -> Feeds:
        """Floats are exact in half precision, so that no step such as Floor differs by rounding alone."""
        likes = {value.name or "": self._first[value.name or ""] for value in values}
        return {name: as_half(np.asarray(draw(like.shape)).astype(like.dtype)) for name, like in likes.items()}

    def _between(self, low: int, high: int) -> _Draw:
        return lambda shape: self._random.integers(low, high, shape)

    def _speech(self, values: Sequence[ir.Value], peak: float) -> Feeds:
        likes = {value.name or "": self._first[value.name or ""] for value in values}
        return {
            name: np.broadcast_to(peak * speech(like.shape[-1], _SOUND_RATE), like.shape).astype(like.dtype)
            for name, like in likes.items()
        }

    def _over(self, values: Sequence[ir.Value], name: str, draw: _Draw) -> Iterator[Probe]:
        if values:
            yield self._probe(name, self._drawn(values, draw))

    def _probe(self, name: str, changes: Feeds, trust: Trust = "guess") -> Probe:
        return Probe(Sample(name, self._plausible() | changes), trust)
