import json
import re

import numpy as np
import pytest

from workbench.base.errors import WorkbenchError
from workbench.samples.next_tokens import compare_reply, text_figures, text_miss
from workbench.samples.options import SampleOptions
from workbench.samples.prompts import read_prompts

SYSTEM = {"role": "system", "content": "Be brief."}


def lines(row):
    return "\n".join(json.dumps(row(text)) for text in ("Why, então?", "How so")).encode()


def figures_of(before, after, tokens, least=0.8, prompt="Hi"):
    reply = compare_reply(prompt, tokens, np.log(before) + 7, np.log(after))
    return text_figures([reply], least, lambda texts: ["".join("ab"[token] for token in each) for each in texts])


def test_the_figures_are_those_of_their_definitions():
    found = figures_of([[0.8, 0.2], [0.6, 0.4]], [[0.8, 0.2], [0.25, 0.75]], [0, 0])
    assert found.agreement == 0.5
    assert found.kl == pytest.approx((0.6 * np.log(0.6 / 0.25) + 0.4 * np.log(0.4 / 0.75)) / 2, rel=1e-4)
    assert (found.perplexity.before, found.perplexity.after) == pytest.approx((0.48**-0.5, 0.2**-0.5), rel=1e-4)
    assert str(found.worst[0].texts[0]) == "a*[a: →b]*"


@pytest.mark.parametrize(
    ("before", "after", "token", "miss"),
    [
        ([0.9, 0.1], [0.89, 0.11], 0, ""),
        ([0.51, 0.49], [0.49, 0.51], 0, "top-token agreement"),
        ([0.6, 0.4], [0.99, 0.01], 0, "KL divergence"),
        ([0.9, 0.1], [0.95, 0.05], 1, "perplexity"),
        ([0.9, 0.1], [np.nan, 0.1], 0, "NaN"),
    ],
)
def test_each_figure_can_miss_the_guard_and_only_nan_a_guard_of_0(before, after, token, miss):
    said = text_miss(figures_of([before], [after], [token]))
    assert miss in said
    assert bool(said) == bool(miss)
    assert bool(text_miss(figures_of([before], [after], [token], 0))) == (miss == "NaN")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "Why, então?\nHow so\n\nHow so\n".encode()),
        ("a.TXT", "Why, então?\r\nHow so\r\n".encode("utf-16")),
        ("a.csv", "id;Prompt\r\n1;Why, então?\r\n2;How so\r\n".encode("utf-8-sig")),
        ("a.jsonl", b'{"id": 1, "prompt": "Why, ent\\u00e3o?"}\n{"id": 2, "prompt": "How so"}\n'),
        ("a.csv", 'question,answer\n"Why, então?",So\nHow so,Thus\n'.encode()),
        ("a.jsonl", lines(lambda text: {"instruction": text, "input": "", "output": "So"})),
        ("a.jsonl", lines(lambda text: {"category": "qa", "turns": [text, "Go on"]})),
        ("a.jsonl", lines(lambda text: {"conversations": [{"from": "human", "value": text}]})),
        ("a.jsonl", lines(lambda text: {"messages": [SYSTEM, {"role": "user", "content": text}]})),
        ("a.jsonl", lines(lambda text: {"prompt": [{"role": "user", "content": [{"type": "text", "text": text}]}]})),
    ],
)
def test_prompts_are_the_same_however_they_were_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert sorted(read_prompts(tmp_path / name, SampleOptions())[0]) == ["How so", "Why, então?"]


def test_an_instruction_is_followed_by_its_context(tmp_path):
    (tmp_path / "a.csv").write_text("context,instruction,response\nA tale,Shorten it,No\n,Sing,No\n")
    assert sorted(read_prompts(tmp_path / "a.csv", SampleOptions())[0]) == ["Shorten it\n\nA tale", "Sing"]


def test_a_mark_leaves_out_the_space_before_its_word():
    reply = compare_reply("Hi", [0, 0], np.eye(2)[[0, 0]], np.eye(2))
    found = text_figures([reply], 0, lambda texts: [" ".join(("yes", "no")[at] for at in each) for each in texts])
    assert str(found.worst[0].texts[0]) == "yes *[yes: →no]*"


def test_a_long_prompt_is_listed_as_one_short_line():
    [worst] = figures_of([[0.8, 0.2]], [[0.2, 0.8]], [0], prompt="Read this:\n" + "word " * 3000 + "Why?").worst
    assert re.fullmatch(r"Read this: .{50,100}… ?.*Why\?", worst.sample)
    assert len(worst.sample) < 130


def test_an_empty_file_of_prompts_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("\n")
    with pytest.raises(WorkbenchError, match="holds no"):
        read_prompts(tmp_path / "a.txt", SampleOptions())
