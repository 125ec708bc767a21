"""Samples as people really save them are read rightly, or named. A bad one spoils only itself."""

import csv
import io
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.samples.support import interface, read, text_interface, write_labels, write_picture
from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_SAMPLE_CHARACTERS

RAW = {"pixels": ("uint8", 1, "height", "width", 3)}
GREYS = np.array([[0, 51, 204, 255]])


def texts(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    samples, notes = read(folder / name, text_interface(folder, "classes"))
    return [(each.text, each.label) for each in samples], notes


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f4", 255), ("f4", 65535), ("i4", 255), ("i4", 65535), (">u2", 65535)]
)
def test_deep_grey_is_scaled_and_an_assumed_range_is_named(tmp_path, dtype, white):
    Image.fromarray((GREYS * white / 255).astype(dtype)).save(tmp_path / "a.tiff")
    [sample], notes = read(tmp_path, interface(None, RAW))
    assert sample.feeds["pixels"][0, ..., 0].tolist() == GREYS.tolist()
    assert (f"{white:,} for white" in notes and "a.tiff" in notes) == (dtype != ">u2")


@pytest.mark.parametrize(
    ("name", "dtype", "white"), [("a.png", "u2", 255), ("a.png", "u2", 4095), ("a.tif", "i4", 4095)]
)
def test_deep_grey_of_small_values_does_not_turn_black(tmp_path, name, dtype, white):
    Image.fromarray((GREYS * white / 255).astype(dtype)).save(tmp_path / name)
    [sample], notes = read(tmp_path, interface(None, RAW))
    assert sample.feeds["pixels"][0, ..., 0].tolist() == GREYS.tolist()
    assert f"{white:,} for white" in notes


@pytest.mark.parametrize("value", [np.nan, -1e5, 1e9])
def test_grey_of_no_usual_range_is_named(tmp_path, value):
    Image.fromarray(np.array([[0, value]], "f4")).save(tmp_path / "a.tiff")
    write_picture(tmp_path / "b.png", "red")
    samples, notes = read(tmp_path, interface(None, RAW))
    assert (len(samples), "Skipped a.tiff: its values run" in notes) == (1, True)


def test_deep_and_linked_subfolders_are_read_once_with_their_labels(tmp_path):
    write_labels(tmp_path, "cat", "dog", "café")
    top = tmp_path / "фото"
    write_picture(top / "CAT/a/b/c/d/1/x.png", "red")
    write_picture(top / unicodedata.normalize("NFD", "café") / "y.png", "red")
    write_picture(top / "dgo/z.png", "red")
    write_picture(tmp_path / "elsewhere/w.png", "red")
    try:
        for name, target in {"dog": "elsewhere", "again": "фото/CAT", "up": ".", "lost": "gone"}.items():
            (top / name).symlink_to(tmp_path / target, target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    samples, notes = read(top, interface(tmp_path, RAW))
    assert {each.file.name: each.label for each in samples} == {"x.png": 0, "y.png": 2, "z.png": None, "w.png": 1}
    assert len(samples) == 4
    assert all(words in notes for words in ("Skipped again", "Skipped up", "Skipped lost", "dgo/z.png"))


# With both a tab and a line break, a quoted cell can look exactly like two rows of an unquoted TSV.
cells = (st.text('ab é,;"\n', max_size=8) | st.text('ab é,;"\t', max_size=8)).map(lambda text: f"a {text} b")


@given(
    rows=st.lists(st.tuples(cells, st.integers(0, 1)), min_size=2, max_size=6),
    form=st.sampled_from([("s.tsv", "\t"), ("S.TXT", "\t"), ("s.csv", ";"), ("s.csv", "\t"), ("s.txt", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_a_spreadsheets_export_gives_its_cells(tmp_path_factory, rows, form, encoding, ending):
    csv.writer(saved := io.StringIO(), delimiter=form[1], lineterminator=ending).writerows([("Text", "Label"), *rows])
    assert texts(tmp_path_factory.mktemp("table"), form[0], saved.getvalue().encode(encoding))[0] == rows


def test_a_data_sets_unescaped_quotation_marks_join_no_rows(tmp_path):
    rows = [('"a cat', 0), ("a dog", 1), ('a bird"', 0), ('"a" cat', 1), ('"a', 0)]
    assert texts(tmp_path, "s.tsv", "text\tlabel\n" + "".join(f"{a}\t{b}\n" for a, b in rows))[0] == rows


@pytest.mark.parametrize(
    "header", ["Review Text,Label\n", "text, label\n", '"Customer review"; "True label"\n', "What they said,Mood\n", ""]
)
def test_a_text_file_with_a_column_of_labels_is_a_table(tmp_path, header):
    write_labels(tmp_path, "sad", "glad")
    rows = [("a cat", 1), ("a red dog", 0), ("a bird", 1)]
    delimiter = ";" if ";" in header else ","
    found, notes = texts(tmp_path, "s.txt", header + "".join(f"{text}{delimiter}{label}\n" for text, label in rows))
    assert (found, "read as a table" in notes) == (rows, True)


def test_a_text_file_with_a_header_and_uneven_rows_is_not_prose(tmp_path):
    with pytest.raises(WorkbenchError, match="line 2: there are 3 cells"):
        texts(tmp_path, "s.txt", "Review Text,Label\na cat, a dog,1\na cat, a dog, a bird,0\n")


def test_prose_that_starts_with_a_columns_name_stays_prose(tmp_path):
    lines = ["In class, a cat sleeps", "a dog, a cat", "a bird, 1999"]
    assert texts(tmp_path, "s.txt", "\n".join(lines)) == ([(line, None) for line in lines], "")


@pytest.mark.parametrize("form", ["{0},{1}\n", "{1},{0}\n"])
def test_stray_quotation_marks_join_no_rows_of_a_csv(tmp_path, form):
    rows = [("text", "label"), ('"a cat', 1), ("a dog", 0), ("a bird", 1), ('a 15"', 0)]
    found, notes = texts(tmp_path, "s.csv", "".join(form.format(*row) for row in rows))
    assert (found, "Skipped s.csv, line 2: the quotation marks" in notes) == (rows[2:], True)


def test_a_quoted_cell_whose_lines_could_be_rows_is_named(tmp_path):
    write_labels(tmp_path, "sad", "glad")
    found, notes = texts(tmp_path, "s.csv", 'text,label\n"a cat,glad\na 15",sad\na dog,sad\n')
    assert (found, "s.csv, line 2" in notes) == ([("a cat,glad\na 15", 0), ("a dog", 0)], True)


def test_prose_with_commas_and_a_stray_tab_stays_prose(tmp_path):
    lines = ["a cat, a dog", '"a bird, a\tcat', "a dog, a cat"]
    assert texts(tmp_path, "s.txt", "\n\t".join(lines)) == ([(line, None) for line in lines], "")


@pytest.mark.parametrize(
    ("name", "bad", "words"),
    [
        ("s.csv", b"a, b,0", "3 cells"),
        ("s.csv", b'"a,0', "quotation marks"),
        ("s.csv", b"a,glad", '"glad"'),
        ("s.csv", b"caf\xe9,0", "not UTF-8"),
        ("s.jsonl", b'{"text"', "not JSON"),
        pytest.param("s.csv", b"a" * (3 * MAX_SAMPLE_CHARACTERS), "100,000 characters", id="long"),
    ],
)
def test_a_bad_row_spoils_only_itself(tmp_path, name, bad, words):
    head, good = (b"text,label", b"a cat,1") if name == "s.csv" else (b"", b'{"text": "a cat", "label": 1}')
    found, notes = texts(tmp_path, name, b"\n".join([head, good, bad, good, good]))
    assert found == [("a cat", 1)] * 3
    assert f"Skipped {name}, line 3" in notes and words in notes


def test_labels_that_start_late_in_a_table_are_found(tmp_path):
    content = '{"text": "a cat"}\n' * 300 + '{"text": "a dog", "label": 1}\n' * 100
    assert texts(tmp_path, "s.jsonl", content)[0][-1] == ("a dog", 1)


def test_a_bad_entry_of_an_archive_spoils_only_itself(tmp_path):
    model = interface(None, {"x": ("int64", 1, 1)})
    np.savez(tmp_path / "s.npz", x=[[1], [1.5], [2]], Labels=[0.0, 1.0, 2.0])
    samples, notes = read(tmp_path / "s.npz", model)
    assert ([each.label for each in samples], "Skipped s.npz[1]" in notes) == ([0, 2], True)
    np.savez(tmp_path / "s.npz", x=[[1], [2]], labels=[0, 1, 2])
    assert "labels of s.npz" in read(tmp_path / "s.npz", model)[1]
    np.savez(tmp_path / "s.npz", x=[[0.5], [1.5]])
    with pytest.raises(WorkbenchError, match="int64 cannot hold"):
        read(tmp_path / "s.npz", model)
