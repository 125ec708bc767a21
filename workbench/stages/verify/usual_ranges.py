"""Inputs for a model whose domain nothing tells: the usual ranges, and those that its constants suggest."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.exact.bounds import input_bounds, type_bounds
from workbench.graph.transforms.rounding import as_half
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import Array, producer_inputs, reach
from workbench.graph.transforms.work import elements_of, work_of
from workbench.samples.sample import Feeds, Sample
from workbench.stages.verify.input_roles import (
    Role,
    extreme_rows,
    is_like_a_picture,
    is_like_sound,
    is_named_as_sound,
    may_mark_padding,
    may_set_a_size,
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
_WIDE, _UNIT, _NARROW = "values with a spread of 2", "values from 0 to 1", "values with a spread of 0.1"
_FEWEST_IN_A_CHAIN = 3
_MOST_REDRAWS, _SPARE_WORK = 8, 20_000_000
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_LONGEST_CONDITION, _MOST_THRESHOLDS = 60, 4
_SOUND_RATE = 16_000
_LATE_POSITION = 4500

_Draw = Callable[[tuple[int, ...]], Array]


def range_probes(model: ir.Model) -> Iterator[Probe]:
    """The first is the most usual. Shapes must be inferred. Raises WorkbenchError for an input that cannot be made."""
    maker = _Maker(model)
    yield from maker.usual()
    yield from maker.suggested()
    yield from maker.raw_media()
    yield from maker.large_numbers()
    yield from maker.past_thresholds()
    work = sum(work_of(node) or 0 for node in model.graph.all_nodes())
    if len(model.graph) >= _FEWEST_IN_A_CHAIN:
        for _ in range(min(_MOST_REDRAWS, _SPARE_WORK // max(work, 1))):
            yield from maker.redrawn()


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
    trust: Trust = "likely" if probe.trust == "real" else probe.trust
    return Probe(sample, trust) if changed else None


def _thresholds(graph: ir.Graph) -> list[float]:
    """The constants that the conditions of its branches compare with."""
    conditions = (node.inputs[0] for node in graph.all_nodes() if node.op_type == "If")
    makers = map(ir.Value.producer, reach(conditions, producer_inputs, _LONGEST_CONDITION))
    compared = (content_of(value) for node in makers if node and node.op_type in _COMPARISONS for value in node.inputs)
    numbers = (float(each.item()) for each in compared if each is not None and each.size == 1)
    return list(dict.fromkeys(filter(math.isfinite, numbers)))[:_MOST_THRESHOLDS]


class _Maker:
    def __init__(self, model: ir.Model) -> None:
        self._model, self._random = model, np.random.default_rng(0)
        self._inputs = list(fed_inputs(model.graph))
        self._sizing = set(filter(may_set_a_size, self._inputs))
        self._first = self._plausible()
        self._floats = self._with_role(Role.FLOAT)
        is_free = self._floats or self._with_role(Role.INTEGER)
        self._trust: Trust = "guess" if is_free else "likely"
        self._usual_name = "standard normal values" if self._floats else "generated inputs"

    def usual(self) -> Iterator[Probe]:
        random, floats, integers = self._random, self._floats, self._with_role(Role.INTEGER)
        yield Probe(Sample(self._usual_name, self._padded(self._first, _REAL_SHARE)), self._trust)

        others = self._drawn(self._with_role(Role.FLAG), lambda shape: np.asarray(random.random(shape) < 0.5))
        others |= self._drawn(floats, lambda shape: 2 * random.standard_normal(shape))
        for value in self._with_role(Role.FLAG):
            if elements_of(value) == 1:  # so that the other branch runs
                others[value.name or ""] = np.zeros_like(self._first[value.name or ""])
        yield self._probe(_WIDE if floats else "inputs without padding", others, self._trust)

        positive = self._drawn(floats, lambda shape: random.uniform(0.02, 1, shape))
        positive |= self._drawn(integers, lambda shape: random.integers(1, 3, shape))
        if positive:
            yield self._probe(_UNIT if floats else "small whole numbers", positive)
        yield from self._over(floats, _NARROW, lambda shape: random.normal(0, 0.1, shape))

    def redrawn(self) -> Iterator[Probe]:
        """A chain of operators may magnify rounding on only a few inputs. These have all their digits, too."""
        random = self._random
        draws: dict[str, _Draw] = {
            self._usual_name: random.standard_normal,
            _WIDE: lambda shape: 2 * random.standard_normal(shape),
            _UNIT: random.random,
            _NARROW: lambda shape: random.normal(0, 0.1, shape),
        }
        for name, draw in draws.items():
            feeds = self._padded(self._plausible(), random.uniform(0.2, 1.2))
            for value in self._floats:
                like = feeds[value.name or ""]
                feeds[value.name or ""] = np.asarray(draw(like.shape)).astype(like.dtype)
            yield Probe(Sample(name if self._floats else self._usual_name, feeds), self._trust)

    def past_thresholds(self) -> Iterator[Probe]:
        """To reach the branches that a constant guards."""
        numbers = self._harmless(Role.INTEGER, Role.SETTING)
        for limit in _thresholds(self._model.graph):
            fitting = [value for value in numbers if type_bounds(value).low <= limit <= type_bounds(value).high]
            yield from self._over(fitting, f"a setting of {limit:g}", functools.partial(np.full, fill_value=limit))
            for mean in (2 * limit - 1, 2 * limit + 1):
                draw = self._around(mean, max(abs(limit), 1))
                yield from self._over(self._harmless(Role.FLOAT), f"values around {mean:g}", draw)

    def suggested(self) -> Iterator[Probe]:
        found = {
            value.name or "": suggested_values(value, self._model.opset_imports.get("", 1), self._random)
            for value in self._floats
        }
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
        # Transformers gives that name to what its preprocessor makes.
        pictures = [each for each in self._floats if is_like_a_picture(each) and each.name != "pixel_values"]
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
        numbers = [value for value in self._harmless(Role.FLOAT, Role.SETTING) if value.dtype == ir.DataType.FLOAT]
        few = [value for value in numbers if (elements_of(value) or 0) <= _FEW_VALUES]
        yield from self._over(few, "values from 1 to 10", lambda shape: random.uniform(1, 10, shape))
        single = [value for value in self._harmless(Role.FLOAT) if (elements_of(value) or 0) <= _ONE_OR_TWO]
        yield from self._over(single, "values up to 1,000", lambda shape: random.uniform(500, 1000, shape))

        for name, (low, high) in _WHOLE_NUMBERS.items():
            integers = [value for value in self._harmless(Role.INTEGER) if input_bounds(value).high >= high]
            is_few = sum(elements_of(value) or 0 for value in integers) <= _FEW_VALUES
            for _ in range(_DRAWS_OF_FEW if is_few else 1):  # one number may be exact by luck
                yield from self._over(integers, name, self._between(low, high))

        late = {}
        for value in self._harmless(Role.POSITION):
            positions = self._first[value.name or ""]
            last = min((table_rows(value) or _LATE_POSITION + positions.shape[-1]) - 1, np.iinfo(positions.dtype).max)
            late[value.name or ""] = positions + max(last - int(positions.max(initial=0)), 0)
        if late:
            yield self._probe("late positions", late)

    def _with_role(self, *roles: Role) -> list[ir.Value]:
        return [value for value in self._inputs if role_of(value) in roles]

    def _harmless(self, *roles: Role) -> list[ir.Value]:
        """Those that may be large."""
        return [value for value in self._with_role(*roles) if value not in self._sizing]

    def _plausible(self) -> Feeds:
        feeds = {value.name or "": plausible(value, self._model, self._random) for value in self._inputs}
        return self._padded(feeds, 1)

    def _padded(self, feeds: Feeds, real_share: float) -> Feeds:
        padded = dict(feeds)
        for value in self._with_role(Role.MASK):
            mask = np.ones_like(feeds[value.name or ""])
            if mask.ndim:
                mask[..., max(1, round(real_share * mask.shape[-1])) :] = 0
            is_inverted = may_mark_padding(value) and self._random.random() < 0.5
            padded[value.name or ""] = np.asarray(mask == 0, mask.dtype) if is_inverted else mask
        if real_share < 1:
            for value in self._with_role(Role.LENGTH):
                full = feeds[value.name or ""]
                odd = np.asarray(real_share * full, full.dtype) | 1  # half precision holds no large odd number
                padded[value.name or ""] = np.asarray(np.minimum(odd, full))
        return padded

    def _drawn(self, values: Sequence[ir.Value], draw: _Draw) -> Feeds:
        """Floats are exact in half precision, so that no step such as Floor differs by rounding alone."""
        likes = {value.name or "": self._first[value.name or ""] for value in values}
        return {name: as_half(np.asarray(draw(like.shape)).astype(like.dtype)) for name, like in likes.items()}

    def _around(self, mean: float, spread: float) -> _Draw:
        return lambda shape: self._random.normal(mean, spread, shape)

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
