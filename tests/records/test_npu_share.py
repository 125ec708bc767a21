"""The NPU's share of the computation is one number, written one way."""

import pytest
from hypothesis import given, strategies

import workbench
from tests.models import weights
from tests.support import write_model
from workbench.base.wording import share_text
from workbench.records.report.figures import figures, measures
from workbench.records.report.report import Fallback, Placement, Report
from workbench.records.report.verdict import verdict


def report_of(*placements):
    report = Report(source="m.onnx", target="snapdragon-x-elite", status="done")
    for placement in placements:
        report.placement.add(placement)
    return report


def one_on_the_cpu(share):
    return Placement(10, 1, 1, [Fallback("heavy", "MatMul", "Refused.", "")], npu_share=share)


def test_ten_light_nodes_on_the_npu_do_not_outweigh_a_heavy_one_on_the_cpu(tmp_path):
    light = " ".join(f"v{index + 1} = Sigmoid(v{index})" for index in range(10))
    text = f"""g (float[1, 2] v0, float[128, 128] x) => (float[1, 2] v10, float[128, 128] y) {{
        {light} [heavy] y = MatMul(x, w) }}"""
    source = write_model(tmp_path / "m.onnx", text, w=weights(128, 128))
    report = workbench.compile_model(source, tmp_path, keep_on_cpu=["heavy"], verify="none")
    assert figures(report)[0].value == "under 0.1%"
    assert "does under 0.1% of the computation" in verdict(report)
    assert workbench.compare_outputs(report.output)[0].npu_share == pytest.approx(20 / (20 + 128**3))


@pytest.mark.parametrize(("share", "text"), [(0.0, "0%"), (0.004, "0.4%"), (0.9086, "90.9%"), (1.0, "over 99.9%")])
def test_the_card_and_the_verdict_write_the_same_share(share, text):
    report = report_of(one_on_the_cpu(share), Placement(5, 0, 1, npu_share=1.0))
    assert figures(report)[0].value == text
    assert f"does {text} of the computation" in verdict(report)


def test_a_count_of_nodes_is_not_passed_off_as_the_share():
    report = report_of(one_on_the_cpu(None))
    assert (measures(report).npu_share, figures(report)[0].value) == (None, "10 of 11")


@given(strategies.floats(0, 1) | strategies.sampled_from([1e-9, 0.00099, 0.001, 0.999, 0.99951, 1 - 1e-9]))
def test_only_all_is_written_as_all_and_only_none_as_none(share):
    assert (share_text(share) == "100%", share_text(share) == "0%") == (share == 1, share == 0)
