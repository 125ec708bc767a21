"""Wherever some samples stand for all, they are a seeded mix of the classes."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as api
from tests.samples.support import interface, text_interface, write_labels, write_picture
from tests.support import write_model
from workbench.samples.mixing import mixed, split
from workbench.samples.sample_set import open_samples

SORTED = [0] * 30 + [1] * 30 + [2] * 30
IN_TURN = [0, 1, 2] * 30
NAMES = ("cat", "dog", "bird")


def subfolders(folder, labels):
    for at, label in enumerate(labels):
        write_picture(folder / "photos" / NAMES[label] / f"{at}.png", (at, 0, 0), (1, 1))
    return open_samples(folder / "photos", interface(folder, {"x": ("uint8", 1, 1, 1, 3)}))


def table(folder, labels):
    (folder / "s.csv").write_text("text,label\n" + "".join(f"a cat,{NAMES[label]}\n" for label in labels))
    return open_samples(folder / "s.csv", text_interface(folder, "classes"))


def archive(folder, labels):
    np.savez(folder / "s.npz", x=np.ones((len(labels), 2)), labels=labels)
    return open_samples(folder / "s.npz", interface(folder, {"x": ("float32", 1, 2)}))


def classes(samples):
    return sorted(Counter(sample.label for sample in samples).values())


@pytest.mark.parametrize("labels", [SORTED, IN_TURN], ids=["sorted", "in turn"])
@pytest.mark.parametrize("source", [subfolders, table, archive])
def test_every_part_holds_every_class(tmp_path, source, labels):
    write_labels(tmp_path, *NAMES)
    samples = source(tmp_path, labels)
    rest, held = samples.split(30)
    assert (classes(rest), classes(held)) == ([20] * 3, [10] * 3)
    assert len({sample.name for sample in (*rest, *held)}) == 90
    assert (classes(samples.first(9)), classes(samples.spread(30))) == ([3] * 3, [10] * 3)
    for stopped_early in (samples.first(90), held):
        assert classes(itertools.islice(stopped_early, 3)) == [1] * 3
    assert [each.name for each in held] == [each.name for each in source(tmp_path, labels).split(30)[1]]


@given(st.lists(st.integers(0, 5), min_size=3, max_size=80))
def test_a_split_loses_no_row_and_calibrates_on_every_class(groups):
    rows = range(len(groups))
    assert sorted(mixed(rows, groups)) == list(rows)
    rest, held = split(rows, groups, len(rows) // 3)
    assert (sorted(rest + held), len(held)) == (list(rows), len(rows) // 3)
    if len(set(groups)) <= len(rest):
        assert {groups[row] for row in rest} == set(groups)


def test_a_limited_evaluation_of_sorted_samples_gives_the_accuracy_of_all(tmp_path):
    model = write_model(tmp_path / "m.onnx", "g (float[1, 3] x) => (float[1, 3] logits) { logits = Relu(x) }")
    np.savez(tmp_path / "s.npz", x=np.tile([1.0, 0, 0], (90, 1)), labels=SORTED)
    report = api.compile_model(model, tmp_path / "out", target="cpu", verify="none")
    assert api.evaluate(report.output, tmp_path / "s.npz", limit=9).accuracy.after == pytest.approx(1 / 3)
