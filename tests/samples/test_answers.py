import numpy as np
import pytest

from workbench.samples.answers import describe
from workbench.samples.labels import Labels
from workbench.samples.meaning import Meaning


@pytest.mark.parametrize(
    ("scores", "best"),
    [([0.25, 0.75], "yes 75.0%"), ([-0.0001, 1.001], "yes 100.0%"), ([0, np.log(9)], "yes 90.0%")],
    ids=["probabilities", "rounded past their range", "logits"],
)
def test_only_logits_go_through_a_softmax(scores, best):
    lines = describe({"y": np.float32([scores])}, {}, Meaning(kind="classes", name="y"), Labels({0: "no", 1: "yes"}))
    assert str(lines[0]) == best
