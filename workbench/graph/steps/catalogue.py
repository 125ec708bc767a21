"""Every kind of step, by name."""

import difflib

from workbench.base.errors import UsageError
from workbench.graph.steps.kind import StepKind
from workbench.graph.steps.kinds.argmax import ArgMax
from workbench.graph.steps.kinds.boxes import Boxes
from workbench.graph.steps.kinds.cast import Cast
from workbench.graph.steps.kinds.drop import Drop
from workbench.graph.steps.kinds.image import Image
from workbench.graph.steps.kinds.inner import Cut, Expose
from workbench.graph.steps.kinds.l2_normalize import L2Normalize
from workbench.graph.steps.kinds.last_token import LastToken
from workbench.graph.steps.kinds.mean_pool import MeanPool
from workbench.graph.steps.kinds.pin import Pin
from workbench.graph.steps.kinds.rename import Rename
from workbench.graph.steps.kinds.select import Select
from workbench.graph.steps.kinds.sigmoid import Sigmoid
from workbench.graph.steps.kinds.softmax import Softmax
from workbench.graph.steps.kinds.topk import TopK
from workbench.graph.steps.parameters import build
from workbench.graph.steps.spec import Side, Step
from workbench.graph.steps.syntax import parse_spec

_COMPUTING = (Image, Softmax, Sigmoid, ArgMax, TopK, Boxes, MeanPool, L2Normalize, LastToken, Select, Cast)
KINDS: dict[str, type[StepKind]] = {kind.name: kind for kind in (*_COMPUTING, Rename, Drop, Expose, Cut, Pin)}
PLACES: dict[Side, str] = {"pre": "before", "post": "after"}


def kinds_on(side: Side) -> list[type[StepKind]]:
    return [kind for kind in KINDS.values() if side in kind.sides]


def read_step(step: Step) -> StepKind:
    """The typed form of a step that is not a file. It needs no model, so requests can be checked early."""
    name, values = parse_spec(step.spec)
    if name not in KINDS:
        names = ", ".join(kind.name for kind in kinds_on(step.side))
        guess = "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(name[:80], KINDS, n=1))
        raise UsageError(
            f"There is no step called {name[:80]!r}.",
            f"{guess}The steps {PLACES[step.side]} a model are {names}, or the path of an .onnx or .onnxtxt file.",
        )
    kind = KINDS[name]
    if step.side not in kind.sides:
        side = kind.sides[0]
        raise UsageError(f"The step {name} goes {PLACES[side]} the model.", f"Use --{side} {name}.")
    typed = build(kind, values)
    typed.check(step.side)
    return typed
