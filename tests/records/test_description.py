"""The terminal, the page and the window draw one description of a result."""

import html
import json

import pytest
from msgspec.structs import replace

from workbench.cli.result import say_result
from workbench.records.report.attention import attention
from workbench.records.report.figures import figures
from workbench.records.report.headline import headline
from workbench.records.report.latency import Estimate
from workbench.records.report.outline import sections
from workbench.records.report.page import render_page
from workbench.records.report.reading import read_report
from workbench.records.report.report import (
    DeviceCheck,
    Fallback,
    ModelCheck,
    OutputCheck,
    OutputFile,
    Placement,
    Repair,
    Report,
    Timing,
    Verification,
)
from workbench.records.report.verdict import verdict
from workbench.records.report.wording import format_ms

CLEAN = Report(
    status="done",
    source="m.onnx",
    target="snapdragon-x-elite",
    files=[OutputFile("m_ctx.onnx", 2048, "0")],
    edits=["Fixed dimensions: batch=1"],
    placement=Placement(3, 0, 1),
    verification=Verification("full", "passed", None, [OutputCheck("y", 0.999123, 0.02)], "emulator"),
    command="workbench compile m.onnx",
)


def test_the_terminal_prints_what_the_page_shows(capsys):
    report = replace(
        CLEAN,
        placement=Placement(3, 1, 1, [Fallback("odd", "Det", "It has no Det.", "Move it.")], npu_share=0.876),
        repairs=[Repair("bad", "Erf", "It is off by 3.", "rewrite")],
        estimate=Estimate(1.234, 0.9, 1.8),
    )
    say_result("m", report)
    printed, page = capsys.readouterr().out, html.unescape(render_page(report))
    assert verdict(report) in printed and headline(report).title in page
    texts = [figure.value for figure in figures(report)]
    texts += [text for item in attention(report) if item.tone for text in (item.title, item.text, item.advice)]
    for section in filter(lambda each: each.in_terminal, sections(report)):
        texts += section.lines
        if section.table:
            texts += [cell for row in section.table.rows for cell in row]
    assert {"87.6%", "≈ 1.23 ms", "Move it.", "It is off by 3.", "0.999123"} <= set(texts)
    assert [text for text in texts if text not in printed or text not in page] == []


def test_a_clean_result_takes_a_few_lines_and_repeats_no_sentence(capsys):
    say_result("m", CLEAN)
    printed = capsys.readouterr().out
    assert (len(printed.splitlines()), printed.count("Outputs compared")) == (5, 1)
    assert CLEAN.command not in printed


@pytest.mark.parametrize(("ran_on", "is_said"), [("device", False), ("emulator", True)])
def test_only_a_check_on_a_device_ends_not_run_on_a_device(ran_on, is_said):
    check = DeviceCheck("2026-01-01", "passed", ran_on, "generated", {}, [ModelCheck("m_ctx.onnx", 2, [])])
    assert ("Not run on a device." in verdict(replace(CLEAN, device_check=check))) == is_said


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "It all runs on the NPU. Its answers match"),
        ({"verification": Verification()}, "Its numbers are not checked"),
        ({"verification": replace(CLEAN.verification, status="partial", unchecked=["?"])}, "only partly checked"),
        ({"verification": replace(CLEAN.verification, warnings=["Near overflow."])}, "need a look"),
        ({"device_check": DeviceCheck("2026-01-01", "failed", "device", "given", {}, [])}, "found wrong numbers"),
        ({"placement": Placement(9, 1, 1, [Fallback("a", "Det", "", "")])}, "Part of it falls back"),
        ({"placement": Placement(1, 9, 1, [Fallback("a", "Det", "", "")])}, "Most of it falls back"),
        ({"placement": Placement(0, 1, 0, [Fallback("a", "Det", "", "")])}, "Nothing runs on the NPU"),
        ({"changed_sources": ["m.onnx"]}, "The source has changed"),
    ],
)
def test_the_headline_concludes_without_the_figures_and_is_green_only_if_all_is_well(changes, words):
    found = headline(replace(CLEAN, **changes))
    assert words in found.title
    assert not any(map(str.isdigit, found.title + found.detail))
    assert (found.tone == "good") == (not changes)


def test_an_old_reports_device_times_become_its_estimate(tmp_path):
    timed = replace(CLEAN.verification, ran_on="device", device_timing=Timing(40, 2.5), cpu_timing=Timing(90, 12))
    stored = json.loads(replace(CLEAN, verification=timed).to_json())
    del stored["estimate"]
    (tmp_path / "report.json").write_text(json.dumps(stored))
    report = read_report(tmp_path)
    assert "Measured latency: 2.50 ms (CPU 12.0 ms)." in verdict(report)
    assert figures(report)[2].value == "2.50 ms"
    assert "The result loads in 40.0 ms and runs in 2.50 ms." in render_page(report)


@pytest.mark.parametrize(
    ("ms", "text"), [(0.0123, "0.012 ms"), (1.5, "1.50 ms"), (99.96, "100 ms"), (1234, "1,234 ms")]
)
def test_milliseconds(ms, text):
    assert format_ms(ms) == text
