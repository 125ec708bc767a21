import numpy as np
import pytest

from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, operators
from workbench.graph.rewrites import run

LONGER = "shape = Shape(x) length = Gather(shape, zero) long = Greater(length, limit)"
NUMBERS = {"zero": np.int64(0), "limit": np.int64(3)}


def choice(result, condition, then, otherwise):
    return f"""{result} = If({condition}) <
        then_branch = a () => (r) {{ {then} }}, else_branch = b () => (r) {{ {otherwise} }}>"""


@pytest.mark.parametrize(("length", "left"), [(2, "Neg"), (5, "Relu")])
def test_a_condition_on_a_fixed_shape_picks_its_branch(length, left):
    feeds = {"x": normal(length)}
    model = graph_of(LONGER + choice("y", "long", "r = Relu(x)", "r = Neg(x)"), feeds, **NUMBERS)
    check_rewrite(model, feeds, gone="If")
    assert operators(model) == {left}


def test_nothing_is_rewritten_or_declined_in_the_branch_that_goes():
    feeds = {"x": normal(5), "flag": np.array(True)}
    inner = choice("r", "flag", "s = com.microsoft.FastGelu(x)", "s = Neg(x)").replace("=> (r)", "=> (s)")
    model = graph_of(LONGER + choice("y", "long", "r = Relu(x)", inner), feeds, **NUMBERS)
    assert check_rewrite(model, feeds, gone="If").applied == (
        "If replaced by the branch that it always takes (1 node)",
    )


def test_a_chain_of_ifs_takes_one_walk_and_keeps_its_names_apart(monkeypatch):
    walks = []
    monkeypatch.setattr(run, "infer_shapes", lambda model, real=run.infer_shapes: walks.append(real(model)))
    body = ""
    for i in range(20):
        body += f" s{i} = Shape(x{i}) n{i} = Gather(s{i}, zero) long{i} = Greater(n{i}, limit) "
        grow = f"t = Neg(x{i}) r = Concat <axis = 0> (t, x0)"
        body += choice(f"x{i + 1}", f"long{i}", f"t = Neg(x{i}) r = Sin(t)", grow)
    feeds = {"x0": normal(1)}
    check_rewrite(graph_of(body, feeds, outputs=["x20"], **NUMBERS), feeds, gone="If")
    assert len(walks) == 1


@pytest.mark.parametrize("number", ["n = ReduceSum(x)", "n = RandomUniform <shape = [1]> ()"])
def test_a_condition_that_only_a_run_can_tell_stays(number):
    body = f"{number} big = Greater(n, half) " + choice("y", "big", "r = Relu(x)", "r = Neg(x)")
    check_declined(graph_of(body, {"x": normal(2)}, half=np.float32(0.5)), "not known before the model runs")
