"""What each view advises for a result that is only partly checked."""

from PySide6.QtWidgets import QLabel, QPushButton

from tests.support import DECODERS
from workbench.cli.result import say_result
from workbench.records.report.attention import attention
from workbench.records.report.page import render_page
from workbench.records.report.report import Report, Verification
from workbench.ui.result.parts import AttentionCard


def partly_checked(source="m.onnx"):
    check = Verification("load", "partial", method="blocks", unchecked=["A gap."], needs=["samples", "full"])
    return Report(status="done", source=str(source), target="snapdragon-x-elite", verification=check)


def test_the_terminal_and_the_page_name_both_flags(capsys):
    say_result("m", partly_checked())
    lines = capsys.readouterr().out.splitlines()
    flags = [line.partition("On the command line: ")[2] for line in lines if line.startswith("    ")]
    assert flags == ["--samples PATH", "--verify full"]
    assert all(f"{flag}</p>" in render_page(partly_checked()) for flag in flags)


def test_the_window_offers_both_and_names_no_flag(qtbot):
    card = AttentionCard(attention(partly_checked()))
    qtbot.addWidget(card)
    text = " ".join(each.text() for each in card.findChildren(QLabel))
    assert ("Give samples" in text, "Run the whole output" in text, "--" in text) == (True, True, False)
    assert [each.text() for each in card.findChildren(QPushButton)] == ["Give samples…", "Check the whole output"]


def test_a_genai_package_is_not_asked_for_samples_that_it_would_ignore():
    [item] = attention(partly_checked(DECODERS / "llama-gqa"))
    assert "samples" not in item.written_advice
