import json
import tracemalloc

import pytest

from tests.samples.support import CLS, SEP, ids, interface, read, text_interface, write_json, write_labels
from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_SAMPLE_CHARACTERS, MAX_SAMPLES
from workbench.samples.sample_set import open_samples

PAIRS = [("a red cat", "a dog, runs", 1.5), ("a bird", "a blue bird", 4.0)]
JSON_LINES = "".join(json.dumps({"id": "x", "score": s, "text_a": a, "text_b": b}) + "\n" for a, b, s in PAIRS)
SAVED = {
    "plain.csv": 'sentence1,sentence2,score\na red cat,"a dog, runs",1.5\na bird,a blue bird,4\n',
    "XL.CSV": "\ufeffsep=;\r\nSentence 1;Sentence 2;Score\r\na red cat;a dog, runs;1,5\r\n;;\r\na bird;a blue bird;4",
    "titled.csv": 'My pairs,,\n\nleft,right,mark\n a red cat , "a dog, runs",1.5\na bird,a blue bird,4\n',
    "grouped.csv": 'Pair,,Truth\ntext1,text2,score\na red cat,"a dog, runs",1.5\na bird,a blue bird,4\n',
    "bare.csv": 'a red cat,"a dog, runs",1.5\ra bird,a blue bird,4\r',
    "turned.tsv": 'idx\tlabel\tpassage\tquery\n0\t1.5\t"a dog, runs"\ta red cat\n1\t4\ta blue bird\ta bird\n',
    "lines.jsonl": JSON_LINES,
}


def written(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def test_lines_are_padded_and_cut_to_the_shape_and_a_length_is_proposed(tmp_path):
    path = written(tmp_path, "s.txt", "\ufeffA cat\r\n\r\n" + "a red dog runs " * 3)
    (short, long), notes = read(path, text_interface(tmp_path, batch=2))
    assert short.feeds["input_ids"].tolist() == [[CLS, *ids("a cat"), SEP, 0, 0, 0, 0]] * 2
    assert short.feeds["attention_mask"][0].tolist() == [1] * 4 + [0] * 4
    assert long.feeds["input_ids"][0].tolist() == [CLS, *ids("a red dog runs a red"), SEP]
    assert (short.text, long.name, long.was_cut) == ("A cat", "s.txt, line 3", True)
    assert notes == "1 of 2 samples was cut to fit the model. A length of 16 tokens would hold all of them."


def test_a_decoder_gets_its_own_padding_and_positions(tmp_path):
    text_interface(tmp_path)
    write_json(tmp_path / "tokenizer_config.json", {"eos_token": {"content": "[SEP]"}, "padding_side": "left"})
    inputs = {"tokens": ("int32", 1, 5), "position_ids": ("int64", 1, 5), "past": ("float32", 1, 2, 0, 4)}
    [sample], _ = read(written(tmp_path, "s.txt", "cat"), interface(tmp_path, inputs))
    assert sample.feeds["tokens"].tolist() == [[SEP, SEP, CLS, *ids("cat"), SEP]]
    assert sample.feeds["position_ids"].tolist() == [[0, 0, 0, 1, 2]]
    assert (sample.feeds["tokens"].dtype, sample.feeds["past"].shape) == ("int32", (1, 2, 0, 4))


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    samples, _ = read(written(tmp_path, name, SAVED[name]), text_interface(tmp_path, "score", 12))
    assert [(*sample.text.split("\n"), sample.score) for sample in samples] == PAIRS
    assert samples[1].feeds["token_type_ids"][0].tolist() == [0] * 4 + [1] * 4 + [0] * 4


def test_an_embedding_model_takes_a_pair_one_by_one_and_splits_keep_it_together(tmp_path):
    samples = open_samples(written(tmp_path, "p.csv", SAVED["plain.csv"]), text_interface(tmp_path))
    rest, held = samples.split(1)
    assert (len(samples), samples.runs) == (2, 4)
    assert [(each.text, each.score) for each in held] == [("a bird", None), ("a blue bird", 4)]
    assert [each.text for each in rest] == list(PAIRS[0][:2])


def test_labels_are_names_or_numbers_and_an_empty_text_is_named(tmp_path):
    write_labels(tmp_path, "NEGATIVE", "POSITIVE")
    path = written(tmp_path, "s.csv", "mood,words\npositive,a cat\n0,a dog\n,a bird\n1,\n")
    samples, notes = read(path, text_interface(tmp_path, "classes"))
    assert [(each.text, each.label) for each in samples] == [("a cat", 1), ("a dog", 0), ("a bird", None)]
    assert "Skipped s.csv, line 5: a text is missing." in notes


def test_options_settle_the_columns(tmp_path):
    path = written(tmp_path, "s.csv", "title,body,author,label,class\na cat,a dog,a bird,0,1\n")
    [sample], _ = read(path, text_interface(tmp_path, "classes"), columns=("Body", "1"), label_column="class")
    assert (sample.text, sample.label) == ("a dog\na cat", 1)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("s.csv", "title,body,author\na cat,a dog,a bird\n", r'"title", "body" or "author".*--columns'),
        ("s.csv", "text,label,class\na cat,0,1\n", r'"label" or "class".*--label-column'),
        ("s.csv", "text,label\na cat,0\na dog,glad\n", r'line 3: "glad".*--label-column'),
        ("s.csv", "text\na cat\na dog, a bird\na cat, a dog, a bird\n", "line 3: there are 2 cells"),
        ("s.csv", 'text,label\na cat,0\n"a dog,1\n', "line 3: the quotation marks"),
        ("s.csv", "text,label\n", "a header and no samples"),
        ("s.txt", " \n\n", "no samples"),
        ("s.txt", "café".encode("cp1252"), "not UTF-8"),
        ("s.txt", "a cat".encode("utf-16-le"), "not UTF-8"),
        ("s.jsonl", '{"text": "a"}\n{"text"\n', "line 2: this is not JSON"),
        ("s.xlsx", "a", r"not a file of samples.*\.csv"),
        pytest.param("s.txt", "a" * (MAX_SAMPLE_CHARACTERS + 1), "line 1.*100,000 characters", id="long"),
        pytest.param("s.txt", "a\n" * (MAX_SAMPLES + 1), "limit of 100,000 samples", id="many"),
    ],
)
def test_what_cannot_be_read_or_is_ambiguous_names_its_cause(tmp_path, name, text, words):
    with pytest.raises(WorkbenchError, match=words):
        open_samples(written(tmp_path, name, text), text_interface(tmp_path, "classes"))


def test_the_tokenizer_may_be_elsewhere_and_the_model_must_take_text(tmp_path):
    path, model = written(tmp_path, "s.txt", "a cat"), interface(tmp_path, {"input_ids": ("int64", 1, 4)})
    with pytest.raises(WorkbenchError, match=r"tokenizer\.json.*--preprocessor"):
        read(path, model)
    text_interface(tmp_path / "other")
    [sample], _ = read(path, model, preprocessor=str(tmp_path / "other"))
    assert sample.feeds["input_ids"].tolist() == [[CLS, *ids("a cat"), SEP]]
    with pytest.raises(WorkbenchError, match="Text cannot fill this model's inputs: x"):
        read(path, interface(tmp_path, {"x": ("float32", 1, 3, 8, 8)}))


def test_rows_are_not_held_in_memory(tmp_path):
    model, path = text_interface(tmp_path), written(tmp_path, "s.txt", ("a cat " * 2000 + "\n") * 1500)
    tracemalloc.start()
    try:
        assert len(list(open_samples(path, model).spread(3))) == 3
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
