"""An output's labels name its classes, and its program and `try` give the same ones."""

from pathlib import Path

import pytest

import workbench as api
from tests.samples.support import write_json, write_labels, write_picture
from tests.stages.handoff.toolchains import run_python
from tests.support import write_model

SCORES = "g (float[1, 3, 4, 4] x) => (float[1, 3] logits) { p = GlobalAveragePool(x)  logits = Flatten(p) }"
BEST = """g (float[1, 3, 4, 4] x) => (int32[1] y) {
    p = GlobalAveragePool(x)  f = Flatten(p)  a = ArgMax<axis = 1, keepdims = 0>(f)  y = Cast<to = 6>(a) }"""
DETECTED = "g (float[1, 3, 4, 4] x) => (int64[1, 3, 4, 4] labels) { labels = Cast<to = 7>(x) }"
COLOURS = "red\ngreen\nblue\n"


def colour_model(folder, lines, text=SCORES):
    model = write_model(folder / "model" / "m.onnx", text)
    write_json(model.with_name("preprocessor_config.json"), {"size": 4, "image_mean": 0.5})
    model.with_name("labels.txt").write_bytes(lines if isinstance(lines, bytes) else lines.encode())
    write_picture(folder / "red.png", "red")
    return model


def compiled(model, **options):
    report = api.compile_model(model, model.parent.parent / "out", target="cpu", verify="none", **options)
    return Path(report.output).parent, " ".join(report.notes)


@pytest.mark.parametrize(
    ("text", "post", "lines", "is_copied"),
    [
        (SCORES, "argmax", COLOURS, True),
        (SCORES, "topk:k=2", "kind 1\nkind 2\nkind 3\n", True),
        (BEST, None, COLOURS, True),
        (DETECTED, None, "person\ntraffic light\nN/A\nN/A\ncar\ncat\ndog\nbus\ncow\nkite\n", True),
        (SCORES, "argmax", "Ann\nBen\nCy\nDi\nEd\n", False),
        (SCORES, "topk:k=2", "Ann\nBen\n", False),
        (BEST, None, "Ann\nBen\n", False),
        (SCORES, None, "Ann\nBen\nCy\nDi\n", False),
        (SCORES, "argmax", "text\tlabel\nis ill\tyes\nis fine\tno\n", False),
        (SCORES, "topk:k=2", "IMG_0001 0\nIMG_0002 1\nIMG_0003 1\n", False),
        (DETECTED, None, "the first patient was ill for a week\nthe second was not\n", False),
    ],
    ids=range(11),
)
def test_labels_are_copied_only_if_they_name_the_classes(tmp_path, text, post, lines, is_copied):
    folder, notes = compiled(colour_model(tmp_path, lines, text), post=[post] if post else [])
    assert ((folder / "labels.txt").exists(), "labels.txt" not in notes) == (is_copied, is_copied)


@pytest.mark.parametrize("given", ["labels.txt", "."])
def test_labels_among_the_samples_are_not_copied(tmp_path, given):
    model = colour_model(tmp_path, COLOURS)
    folder, _ = compiled(model, samples=model.parent / given)
    assert not (folder / "labels.txt").exists()


@pytest.mark.parametrize(
    ("lines", "id2label", "is_conflict"),
    [
        (COLOURS.encode("utf-16"), (), False),
        (COLOURS, ("LABEL_0", "LABEL_1", "LABEL_2"), False),
        ("blue\ngreen\nred\n", ("red", "green", "blue"), True),
    ],
    ids=["lines", "placeholders", "conflict"],
)
def test_the_program_and_try_name_the_same_label(tmp_path, lines, id2label, is_conflict):
    model = colour_model(tmp_path, lines)
    write_labels(model.parent, *id2label)
    folder, notes = compiled(model)
    trial = api.try_model(folder, file=tmp_path / "red.png")
    assert (trial.original[0].name, trial.result[0].name) == ("red", "red")
    assert "Label: red" in run_python(folder, tmp_path / "red.png").stdout
    assert ("id2label" in notes) == is_conflict


def test_the_result_keeps_its_own_labels_when_the_sources_change(tmp_path):
    model = colour_model(tmp_path, COLOURS)
    folder, _ = compiled(model, post="argmax")
    write_labels(model.parent, "cat", "dog", "cow")
    trial = api.try_model(folder, file=tmp_path / "red.png")
    assert (trial.original[0].name, trial.result[0].name) == ("cat", "red")
    assert any("its own labels" in note for note in trial.notes)
    model.unlink()
    assert api.try_model(folder, file=tmp_path / "red.png").result[0].name == "red"
