import numpy as np
import pytest
import soundfile

from tests.samples.kinds.support import alone, compared
from tests.samples.support import interface, read, tone, write_json, write_labels
from workbench.samples.comparison import Comparison
from workbench.samples.figures import Matches
from workbench.samples.kinds.speech import TRANSCRIBER, as_outputs
from workbench.samples.marked_text import Mark, MarkedText
from workbench.samples.offer import offer_of
from workbench.samples.sample import Sample
from workbench.samples.text import TextEncoder
from workbench.samples.word_errors import differing_words
from workbench.stages.quantize.guard import miss_of

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "zo", "##e", "new", "york", "is", "in", "where", "?", "."]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
LENGTH = 16
INPUTS = dict.fromkeys(("input_ids", "attention_mask"), ("int64", 1, LENGTH))


def encoded(folder, *texts):
    vocabulary = {"vocab": {piece: at for at, piece in enumerate(PIECES)}, "unk_token": "[UNK]"}
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": True, "lowercase": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 99, **vocabulary},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    return TextEncoder(interface(folder, INPUTS)).encode("text", texts)


def tagged(tags, length=LENGTH):
    indices = [TAGS.index(tag) for tag in tags.split()]
    return {"logits": np.eye(len(TAGS), dtype=np.float32)[indices + [3] * (length - len(indices))][None]}


def test_entities_are_marked_in_the_users_own_text_and_matched_whole(tmp_path):
    write_labels(tmp_path, *TAGS)
    sample = encoded(tmp_path, "Zoë  Ωmega is in New York.")
    before = tagged("B-LOC B-PER O I-PER O O B-LOC I-LOC O O", length=10)  # the original ran without the padding
    before["workbench.real_tokens"] = sample.real_tokens
    after = tagged("O B-PER B-LOC I-PER O O B-LOC O O O")
    comparison = Comparison(interface(tmp_path, INPUTS, {"logits": ("float32", 1, LENGTH, 5)}), draws=True)
    comparison.add(sample, before, after)
    figures = comparison.figures()
    assert (figures.kind, figures.matches) == ("tokens", Matches(1, 1, 1))
    assert list(map(str, figures.worst[0].texts)) == [
        "[Zoë  Ωmega: PER] is in *[New York: LOC]*.",
        "[Zoë  Ωmega: PER] is in *[New: LOC]* York.",
    ]
    assert "33.3% (1 matched, 1 missed, 1 added), under the guard of 95%" in miss_of(figures)


def span(start, end):
    outputs = {name: np.zeros((1, LENGTH), np.float32) for name in ("start_logits", "end_logits")}
    for scores, best in zip(outputs.values(), (start, end), strict=True):
        scores[0, [2, best, LENGTH - 1]] = 30, 20, 30  # the question and the padding cannot answer
    return outputs


def test_an_answer_is_a_span_of_the_second_text(tmp_path):
    sample = encoded(tmp_path, "Where is Zoë?", "Zoë is in New York.")
    assert str(alone(span(11, 12), sample, tmp_path).texts[0]) == "Where is Zoë?\nZoë is in [New York: 100%]."
    figures = compared([(span(11, 12), span(11, 12)), (span(11, 12), span(8, 8))], sample, tmp_path).figures()
    assert (figures.kind, figures.agreement, figures.worst[0].finding) == ("span", 0.5, "New York → Zoë")


@pytest.mark.parametrize(
    ("outputs", "takes_two"),
    [({"logits": (1, 2)}, False), ({"logits": (1, 1)}, True), ({"start": (1, LENGTH), "end": (1, LENGTH)}, True)],
    ids=["classes", "score", "span"],
)
def test_a_second_text_is_offered_where_the_model_takes_one(tmp_path, outputs, takes_two):
    encoded(tmp_path, "is")
    offer = offer_of(interface(tmp_path, INPUTS, {name: ("float32", *shape) for name, shape in outputs.items()}))
    assert (offer.takes, offer.takes_pair) == ("text", takes_two)


def test_ctc_is_decoded_and_set_against_a_true_transcript(tmp_path):
    letters = "_|ABO"
    write_json(tmp_path / "vocab.json", {"<pad>": 0, "|": 1, "A": 2, "B": 3, "O": 4})
    write_json(tmp_path / "preprocessor_config.json", {"sampling_rate": 1000})
    (tmp_path / "speech").mkdir()
    soundfile.write(tmp_path / "speech" / "a.wav", tone(100, 1000), 1000)
    (tmp_path / "speech" / "a.txt").write_text("Boo, a Bob!")
    model = interface(tmp_path, {"input_values": ("float32", 1, "n")}, {"logits": ("float32", 1, "frames", 5)})
    [sample], notes = read(tmp_path / "speech", model)
    frames = "BBO_O||A_|BOB", "BBOOO||A_|BOB"
    comparison = Comparison(model, draws=True)
    comparison.add(sample, *({"logits": np.eye(5, dtype="f")[list(map(letters.index, each))][None]} for each in frames))
    figures = comparison.figures()
    assert (list(map(str, figures.worst[0].texts)), notes) == (["*BOO* A BOB", "*BO* A BOB"], "")
    assert (figures.true_word_error_rate.before, figures.true_word_error_rate.after) == (0, 1 / 3)
    assert miss_of(figures) == "its word error rate is 33.3%, over the guard of 5%"
    assert offer_of(model).takes == "audio"


def test_the_word_error_rate_is_that_of_jiwer():
    jiwer = pytest.importorskip("jiwer", reason="jiwer is the reference")
    random = np.random.default_rng(0)
    texts = [[" ".join(random.choice(list("abcd"), random.integers(0, 12))) for _ in range(60)] for _ in range(2)]
    comparison = Comparison(TRANSCRIBER)
    for before, after in zip(*texts, strict=True):
        comparison.add(Sample("recording", {}), as_outputs(before), as_outputs(after))
        lost, new = differing_words(before, after)
        assert len(before.split()) - len(lost) == len(after.split()) - len(new)
    assert comparison.figures().word_error_rate == pytest.approx(jiwer.wer(*texts), abs=1e-12)


def test_a_long_text_is_cut_around_its_first_difference():
    text = MarkedText("Result", "a" * 100 + "word" + "b" * 100, (Mark(0, 1, "first"), Mark(100, 104, differs=True)))
    assert str(text.excerpt(12)) == "…aaa*word*bbbbb…"
