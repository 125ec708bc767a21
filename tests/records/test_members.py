import pytest

from workbench.records.report.latency import Estimate
from workbench.records.report.members import members_section
from workbench.records.report.report import Member


@pytest.mark.parametrize(("chip", "is_said"), [("", True), ("Its own chip", False)])
def test_estimates_of_a_stand_in_are_not_passed_off_as_a_comparison_of_chips(chip, is_said):
    estimate = Estimate(2, 1, 3, chip=chip)
    targets = ("snapdragon-x-elite", "snapdragon-x2-elite")
    section = members_section([Member(target=each, compiled="ahead", estimate=estimate) for each in targets])
    assert any("do not compare the chips" in line for line in section.lines) == is_said
