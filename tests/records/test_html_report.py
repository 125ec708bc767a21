"""The HTML report."""

import re
from html.parser import HTMLParser
from pathlib import Path

from tests.app.preview.models import MARKUP, REFUSED
from workbench.records.report.headline import headline
from workbench.records.report.page import render_page
from workbench.records.report.report import Fallback, OutputCheck, OutputFile, Placement, Problem, Report, Verification


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []


def test_a_job_writes_one_page_that_needs_nothing_else(mixed_job):
    _, report = mixed_job
    source = Path(report.output).with_name("report.html").read_text(encoding="utf-8")
    page, (fallback,) = Page(source), report.placement.fallbacks
    wanted = headline(report).title, REFUSED, fallback.reason, fallback.advice, report.command
    assert set(wanted) <= set(page.texts)
    table = " ".join(page.texts)
    assert all(f"{part} {version}" in table for part, version in report.versions.items())
    assert "Operator NPU CPU Removed Hardmax – 1 – FastGelu 1 – – Identity – – 1 MatMul 1 – –" in table
    assert "src" not in page.attributes
    assert all((Path(report.output).parent / link).is_file() for link in re.findall('href="(.*?)"', source))
    assert "url(" not in source


def test_every_text_stays_text():
    placement = Placement(1, 1, 1, [Fallback(*[MARKUP] * 4)], operators={MARKUP: {"cpu": 1}}, device=MARKUP)
    report = Report(
        source=MARKUP,
        target="cpu",
        files=[OutputFile(MARKUP, 1, MARKUP)],
        versions={MARKUP: MARKUP},
        placement=placement,
        verification=Verification("full", "failed", MARKUP, [OutputCheck(MARKUP, None, None, problem=MARKUP)]),
        error=Problem(MARKUP, MARKUP),
        **dict.fromkeys(("edits", "notes"), (MARKUP,)),
        **dict.fromkeys(("usage", "command", "log"), MARKUP),
    )
    page = Page(render_page(report))
    assert not page.tags & {"img", "script"}
    assert sum(text.count(MARKUP) for text in page.texts) >= 18


def test_an_emulator_is_called_one_and_shows_no_speed():
    verification = Verification("full", "passed", None, [OutputCheck("y", 0.9991234, 0.02, 1)], "emulator")
    text = " ".join(Page(render_page(Report(source="", target="cpu", verification=verification))).texts)
    assert "in the emulator. It was not run on a device." in text
    assert "y 0.999123 0.02 100% Passes" in text
    assert "Latency – Not estimated" in text


def test_a_job_that_ended_early_has_a_page_too():
    assert "Cancelled. Nothing was written." in render_page(Report(source="m.onnx", target="cpu", status="cancelled"))
