import math

import msgspec
import numpy as np
import pytest

from tests.samples.support import interface, write_labels
from workbench.base.errors import WorkbenchError
from workbench.samples.comparison import Comparison
from workbench.samples.figures import BeforeAfter, Figures
from workbench.samples.outputs import main_output
from workbench.samples.sample import Sample
from workbench.samples.statistics import spearman


def compare(folder, name, pairs, facts=None, feeds=None):
    comparison = Comparison(interface(folder, {}, {name: ("float32", *np.shape([pairs[0][0]]))}))
    for at, outputs in enumerate(pairs):
        sample = Sample(**{"name": f"s{at}", "feeds": feeds or {}} | (facts[at] if facts else {}))
        comparison.add(sample, *({name: np.array([each], np.float32)} for each in outputs))
    return comparison.figures()


def test_a_classifier_is_judged_by_its_labels_and_the_changed_one_is_the_worst(tmp_path):
    write_labels(tmp_path, "ant", "bee, honeybee", *"cdef")
    scores = [6, 5.9, 4, 3, 2, 1]
    pairs = [(scores, scores), (scores, [5.9, 6, 4, 3, 2, 1]), (scores, [6, 5, 4, 3, 0, 1]), (scores, scores)]
    figures = compare(tmp_path, "logits", pairs, [{"label": 0}, {"label": 0}, {"label": 1}, {}])
    assert (figures.kind, figures.top1_agreement, figures.agreement) == ("classes", 0.75, 0.75)
    assert figures.top5_overlap == pytest.approx(19 / 20)
    assert figures.accuracy == BeforeAfter(2 / 3, 1 / 3, 3)
    assert [each.sample for each in figures.worst[:2]] == ["s1", "s2"]
    assert (figures.worst[0].expected[:4], figures.worst[0].actual[:4]) == ("ant ", "bee ")
    assert figures.neighbour_overlap is figures.spearman is None
    assert sum(figures.histogram.counts) == 4


def test_embeddings_that_are_turned_keep_their_neighbours_and_shuffled_ones_lose_them(tmp_path):
    vectors = np.random.default_rng(0).standard_normal((40, 8))
    turned = compare(tmp_path, "embedding", list(zip(vectors, -vectors, strict=True)))
    assert (turned.mean_cosine, turned.neighbour_overlap, turned.top1_agreement) == (pytest.approx(-1), 1, None)
    assert turned.error == pytest.approx(4)
    assert compare(tmp_path, "embedding", list(zip(vectors, vectors[::-1], strict=True))).neighbour_overlap < 0.4


def test_pairs_give_the_rank_correlation_with_their_scores(tmp_path):
    pairs, facts = [], []
    for score, (before, after) in enumerate([(1.2, 0.1), (0.8, 0.8), (0.1, 1.2)]):
        pairs += [([1, 0], [1, 0]), ([math.cos(before), math.sin(before)], [math.cos(after), math.sin(after)])]
        facts += [{"name": "row"}, {"name": "row", "score": score, "ends_pair": True}]
    found = compare(tmp_path, "embedding", pairs, facts).spearman
    assert (found.before, found.after, found.samples) == (pytest.approx(1), pytest.approx(-1), 3)


def test_one_score_has_a_rank_agreement_and_no_cosine(tmp_path):
    figures = compare(tmp_path, "logits", [([1], [1]), ([2], [3]), ([3], [2.5]), ([4], [4])])
    assert (figures.kind, figures.mean_cosine, figures.top1_agreement) == ("score", None, None)
    assert (figures.agreement, figures.worst[0].sample, figures.max_difference) == (pytest.approx(0.8), "s1", 1)


def test_padding_is_left_out(tmp_path):
    pairs = [([[1, 2], [3, 4], [5, 6]], [[1, 2], [3, 4], [np.nan, -99]])]
    figures = compare(tmp_path, "last_hidden_state", pairs, feeds={"attention_mask": np.array([[1, 1, 0]])})
    assert (figures.max_difference, figures.not_finite) == (0, 0)


def test_nan_never_agrees_and_the_figures_stay_json(tmp_path):
    figures = compare(tmp_path, "logits", [([2, 1], [2, 1]), ([2, 1], [np.nan, 1])])
    assert (figures.top1_agreement, figures.min_cosine, figures.not_finite) == (0.5, 0, 1)
    assert figures.worst[0].actual == "NaN or infinity"
    assert msgspec.json.decode(msgspec.json.encode(figures), type=Figures) == figures


def test_top_k_indices_are_labels(tmp_path):
    write_labels(tmp_path, *"abcdefg")
    comparison = Comparison(interface(tmp_path, {}, {"values": ("float32", 1, 5), "indices": ("int64", 1, 5)}))
    values = np.array([[0.5, 0.2, 0.1, 0.1, 0.1]], np.float32)
    before, after = ({"values": values, "indices": np.array([each])} for each in ([0, 1, 2, 3, 4], [1, 0, 2, 3, 6]))
    outcome = comparison.add(Sample("x", {}, label=1), before, after)
    figures = comparison.figures()
    assert (figures.kind, figures.top1_agreement, figures.top5_overlap) == ("labels", 0, 0.8)
    assert (outcome.expected, outcome.actual, figures.accuracy) == ("a 50.0%", "b 50.0%", BeforeAfter(0, 1, 1))


def beside_labels(name, shape, noise):
    """The figures of a classifier whose labels all stay, with a second output that is noisy."""
    random = np.random.default_rng(0)
    comparison = Comparison(interface(None, {}, {"logits": ("float32", 1, 3), name: ("float32", *shape)}))
    for number in range(100):
        expected = {"logits": random.standard_normal((1, 3)), name: random.standard_normal(shape)}
        actual = expected | {name: expected[name] + noise * random.standard_normal(shape)}
        comparison.add(Sample(str(number), {}), expected, actual)
    return comparison


@pytest.mark.parametrize(("name", "shape", "noise"), [("last_hidden_state", (1, 8, 32), 0.18), ("box", (1, 4), 0.08)])
def test_hidden_states_and_guessed_classes_fall_short_only_when_they_are_far_off(name, shape, noise):
    close, far = (beside_labels(name, shape, each).figures() for each in (noise, 1))
    assert min(part.agreement for part in close.parts) < 0.99
    assert not any(part.falls_short for part in close.parts)
    assert (far.output, far.weakest().falls_short) == (name, True)


def test_a_guard_for_labels_is_not_asked_of_a_cosine():
    figures = beside_labels("embedding", (1, 32), 0.05).figures(guard=1)
    assert [(part.measure, part.least) for part in figures.parts] == [("labels", 1), ("cosine", 0.99)]


def test_a_wrong_scale_falls_short_although_its_cosine_is_perfect(tmp_path):
    figures = compare(tmp_path, "embedding", [([1, 2], [1.5, 3])])
    assert (figures.mean_cosine, figures.agreement, figures.weakest().falls_short) == (pytest.approx(1), 0.75, True)


def test_outputs_of_another_shape_are_refused(tmp_path):
    with pytest.raises(WorkbenchError, match=r"shape \(1, 3\)"):
        compare(tmp_path, "logits", [([1, 2], [1, 2, 3])])


def test_ties_share_a_rank():
    assert spearman([1, 2, 2, 3], [1, 2, 3, 4]) == pytest.approx(math.sqrt(0.9))
    assert (spearman([1, 1, 1], [1, 2, 3]), spearman([1, 2, 3], [1, 1, 1])) == (None, 0)


@pytest.mark.parametrize(
    ("outputs", "name", "kind"),
    [
        ({"last_hidden_state": ("float32", 1, 8, 4), "pooler_output": ("float32", 1, 4)}, "pooler_output", "embedding"),
        ({"pred_boxes": ("float32", 1, 9, 4), "logits": ("float32", 1, 9, 5)}, "logits", "classes"),
        ({"output": ("float32", 1, 1000)}, "output", "classes"),
        ({"output": ("float32", 1, 384)}, "output", "embedding"),
        ({"logits": ("int64", 1)}, "logits", "labels"),
        ({"output": ("float32", 1, 3, 8, 8)}, "output", "values"),
    ],
)
def test_the_main_output(outputs, name, kind):
    found = main_output(interface(None, {}, outputs))
    assert (found.name, found.kind) == (name, kind)
