import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case, scores_key
from workbench.samples.meaning import Choice, Meaning, Part
from workbench.stages.verify.compare import SCORES, VALUES, compare, judge

RANKS = Meaning((Part("", "ranks"),))


def check(expected, actual, limits=None, meaning=VALUES):
    return compare("y", np.asarray(expected), np.asarray(actual), limits or VerifyOptions(), meaning)


def test_figures_are_those_worked_out_on_paper():
    result = check([3.0, 4.0], [4.0, 3.0], meaning=SCORES)
    assert (result.cosine, result.max_abs_diff, result.top1_agreement) == (pytest.approx(24 / 25), 1, 0)
    assert "cosine 0.96" in result.problem


@given(arrays(np.float32, st.integers(0, 40), elements=st.floats(-60000, 60000, width=32)))
def test_rounding_to_half_precision_passes(values):
    assert check(values, values.astype(np.float16).astype(np.float32)).problem is None


def test_a_wrong_scale_fails_although_its_cosine_is_perfect():
    result = check([1.0, 2.0], [2.0, 4.0])
    assert result.cosine == pytest.approx(1)
    assert "off by 2" in result.problem


def test_thresholds_are_adjustable():
    assert check([3.0, 4.0], [4.0, 3.0], VerifyOptions(min_cosine=0.9, max_error=0.3)).problem is None
    assert check([1.0, 2.0], [1.0, 2.01], VerifyOptions(max_error=0.001)).problem


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_fail_on_either_side_whatever_the_thresholds(bad):
    lax = VerifyOptions(min_cosine=-1, max_error=1e30)
    assert "compiled model's" in check([1.0, 2.0], [1.0, bad], lax).problem
    assert "original's" in check([1.0, bad], [1.0, bad], lax).problem


def test_zeros_match_only_zeros():
    assert check([0.0, 0.0], [0.0, 0.0]).problem is None
    assert check([0.0, 0.0], [0.0, 0.5]).problem
    assert check([0.0, 0.5], [0.0, 0.0]).problem


def test_another_shape_fails_even_if_it_would_broadcast():
    assert "shape" in check([[1.0, 1.0]], [1.0, 1.0]).problem


def test_top_1_is_reported_for_scores_only():
    rows, swapped = [[1.0, 1.001], [0.0, 2.0]], [[1.001, 1.0], [0.0, 2.0]]
    assert check(rows, swapped, meaning=SCORES).top1_agreement == 0.5
    assert check(rows, swapped).top1_agreement is None


def test_labels_must_be_equal_but_a_top_k_may_be_reordered():
    assert "50%" in check([7, 900], [7, 901]).problem
    assert check([[4, 9, 2]], [[9, 4, 2]], meaning=RANKS).problem is None
    assert check([[4, 9, 2]], [[9, 5, 1]], meaning=RANKS).problem
    assert check(["cat"], ["dog"]).problem
    assert check([True, False], [True, False]).problem is None


def test_a_long_top_k_is_compared_in_little_memory():
    ranks = np.arange(400_000).reshape(2, -1)  # pair by pair this would take 75 GiB
    assert check(ranks, ranks[:, ::-1], meaning=RANKS).top1_agreement == 1
    assert check(ranks, ranks[::-1], meaning=RANKS).top1_agreement == 0


def test_probabilities_go_by_absolute_difference():
    sigmoid, softmax = (Meaning((Part("", quantity),)) for quantity in ("probabilities", "distribution"))
    assert check([2e-4, 1e-4], [0.0, 4e-4], meaning=sigmoid).problem is None
    assert "in probability" in check([0.3], [0.5], meaning=sigmoid).problem
    flat, other = np.tile([0.002, 0.0], 500), np.tile([0.0, 0.002], 500)
    assert check(flat, flat * 1.01, meaning=softmax).problem is None
    assert "in probability" in check(flat, other, meaning=softmax).problem


def test_probabilities_are_faint_only_if_they_are_so_on_both_sides():
    sigmoid = Meaning((Part("", "probabilities"),))
    assert "cosine" in check([0.001, 0.001, 0.001], [0.0, 0.09, 0.0], meaning=sigmoid).problem


@pytest.mark.parametrize(
    ("scores", "choice", "expected", "actual", "passes"),
    [
        ([[5, 5.01, 1]], Choice(1), [1], [0], True),
        ([[5, 5.01, 1]], Choice(1), [1], [2], False),
        ([[5, 5.01, 1]], Choice(1), [1], [7], False),
        ([[5, 5.5, -1e9]], Choice(-1), [1], [0], False),
        ([[5], [5.01], [1]], Choice(0), [[1]], [[0]], True),
        ([[5, 1.01, 1]], Choice(1, takes_largest=False), [2], [1], True),
        ([[9, 5, 4.99, 1]], Choice(-1), [[0, 1]], [[2, 0]], True),
        ([[9, 5, 4.99, 1]], Choice(-1), [[0, 1]], [[1, 2]], False),
        ([[9, 5, 4.99, 1]], Choice(-1), [[0, 1]], [[0, 0]], False),
        ([[1e-5, 1e-4]], Choice(1, among="probabilities"), [1], [0], True),
    ],
)
def test_another_index_passes_only_where_the_originals_scores_nearly_tie(scores, choice, expected, actual, passes):
    quantity = "ranks" if np.size(expected) > 1 else "values"
    case = Case({}, {"y": np.array(expected), scores_key("y"): np.float32(scores)})
    [found] = judge(
        {"y": Meaning((Part("", quantity),), choice=choice)}, case, {"y": np.array(actual)}, VerifyOptions()
    )
    assert (found.problem is None) == passes


def test_a_single_number_has_no_cosine():
    assert check([5.0], [5.01]).cosine is None
    assert check([0.002], [-0.001]).problem is None
    assert check([5.0], [7.0]).problem
