"""Which of several results is marked as the closest, the smallest and the fastest."""

from msgspec.structs import replace

from tests.records.test_description import CLEAN
from workbench.jobs.ranking import rankings
from workbench.records.report.latency import Estimate
from workbench.records.report.report import Fallback, OutputCheck, OutputFile, Placement, Problem


def result(cosine, kib, ms, **changes):
    checked = replace(CLEAN.verification, outputs=[OutputCheck("y", cosine, 0.1)])
    files = [OutputFile("m_ctx.onnx", kib * 1024, "0")]
    return replace(CLEAN, verification=checked, files=files, estimate=Estimate(ms, ms, ms), **changes)


def remarks(*reports):
    return [[standing.remark for standing in each.standings] for each in rankings(reports)]


def test_the_best_of_each_is_marked_and_the_others_say_by_how_much_they_lose():
    assert remarks(result(0.9999, 40, 3), result(0.99, 10, 2)) == [
        ["Closest", ""],
        ["4.0×", "Smallest"],
        ["+50.0%", "Fastest"],
    ]


def test_figures_that_read_the_same_have_no_winner():
    assert remarks(result(0.9999, 10, 2), result(0.9999001, 10, 2.0001)) == [["", ""]] * 3


def test_a_failed_result_wins_nothing_and_an_estimate_without_its_fallbacks_is_not_the_fastest():
    failed = result(1, 1, 0.1, status="failed", error=Problem("Wrong.", ""))
    split = result(0.99, 10, 0.2, placement=Placement(9, 1, 1, [Fallback("a", "Det", "", "")]))
    found = remarks(failed, split, result(0.999, 20, 2), result(0.99, 20, 3))
    assert [each[0] for each in found] == ["Not ranked"] * 3
    assert found[2][1:3] == ["Not ranked", "Fastest"]
