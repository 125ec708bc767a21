"""Which small partitions go back to the CPU. No NPU compiler here has Det, so it ends the first partition."""

import numpy as np
import pytest

import workbench as api
from tests.models import weights
from tests.support import write_model

CHEAP = "[last] y = Sigmoid(d)"
AS_LARGE_AS_THE_INPUT = "r = Unsqueeze(d, axes) m = Mul(r, x) [last] y = ReduceMax<axes = [2, 3], keepdims = 0>(m)"


def cheap_nodes(count):
    body = " ".join(f"t{index + 1} = Sigmoid(t{index})" for index in range(1, count - 1))
    return f"t1 = Sigmoid(d) {body} [last] y = Sigmoid(t{count - 1})"


def placed(folder, tail, head="MatMul(x, w)", **options):
    text = f"g (float[1, 8, 16, 16] x) => (float[1, ?] y) {{ [first] a = {head} [refused] d = Det(a) {tail} }}"
    model = write_model(folder / "m.onnx", text, w=weights(16, 16), v=weights(8, 8), axes=np.int64([2, 3]))
    return api.compile_model(model, folder / "out", verify="none", **options).placement


@pytest.mark.parametrize("tail", [CHEAP, cheap_nodes(8)], ids=["one node", "eight nodes"])
def test_a_few_cheap_nodes_beside_a_large_partition_stay_on_the_cpu_by_plan(tmp_path, tail):
    placement = placed(tmp_path, tail)
    assert (placement.partitions, placement.nodes["first"], placement.nodes["last"]) == (1, "npu", "cpu")
    assert [each.node for each in placement.unplanned] == ["refused"]
    kept = [each for each in placement.fallbacks if each.node != "refused"]
    assert len(kept) == tail.count("Sigmoid")
    assert all(each.kept_for == "crumb" and "transfers" in each.reason for each in kept)


@pytest.mark.parametrize(
    ("tail", "options"),
    [
        pytest.param(cheap_nodes(9), {}, id="nine nodes"),
        pytest.param("[last] y = MatMul(d, v)", {}, id="a matrix product"),
        pytest.param(
            AS_LARGE_AS_THE_INPUT,
            {},
            id="too much work",
        ),
        pytest.param(CHEAP, {"fit": False}, id="fitting is off"),
    ],
)
def test_any_other_partition_stays_on_the_npu(tmp_path, tail, options):
    placement = placed(tmp_path, tail, **options)
    assert (placement.partitions, placement.nodes["last"], placement.cpu_nodes) == (2, "npu", 1)


def test_the_largest_partition_stays_however_small_it_is(tmp_path):
    placement = placed(tmp_path, CHEAP, head="Sigmoid(x)")
    assert (placement.partitions, placement.nodes["first"], placement.nodes["last"]) == (1, "npu", "cpu")


def test_where_the_whole_npu_is_required_only_the_refused_node_is_blamed(tmp_path):
    with pytest.raises(api.JobFailed, match="1 node fell back"):
        placed(tmp_path, CHEAP, require_full_npu=True)
