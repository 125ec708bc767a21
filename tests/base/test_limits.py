"""Each limit lets through input of its size, and refuses the next larger with a message that names it."""

import json
import math
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

import workbench as api
from tests.graph.kv_cache.test_fixed import FORMS, WEIGHTS, decoder
from tests.samples.support import interface, read, text_interface, write_json, write_picture
from tests.support import DATA, write_model
from workbench.app.preview.views import views_of
from workbench.app.preview.weightless import draw
from workbench.base import limits
from workbench.base.cache import Cache, cache_folder
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.kv_cache.fixed.transform import fix_kv_cache
from workbench.graph.model.finding import find_sources
from workbench.graph.model.loading import load_model
from workbench.records.request.recipe import read_recipe
from workbench.records.request.request import Request

LIMITS = {name: value for name, value in vars(limits).items() if name.isupper()}
MODEL = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
PIXELS = {"pixels": ("uint8", 1, "height", "width", 3)}
ROW = {"x": ("float32", 1, 2)}
RATE = 1000


def chain(folder, nodes):
    body = " ".join(f"v{index + 1} = Neg(v{index})" for index in range(nodes))
    return write_model(folder / "m.onnx", f"g (float[1] v0) => (float[1] v{nodes}) {{ {body} }}")


def nodes_in_a_model(folder, size):
    api.inspect_model(chain(folder, size))


def nodes_in_a_drawing(folder, size):
    draw(views_of(Request.of(source=str(chain(folder, size))), None)[0])


def nested_subgraphs(folder, size):
    body = "y0 = Identity(x)"
    for level in range(size):
        inner = f"t () => (float[1] y{level}) {{ {body} }}"
        other = f"e () => (float[1] z{level}) {{ z{level} = Neg(x) }}"
        body = f"y{level + 1} = If<then_branch = {inner}, else_branch = {other}>(c)"
    api.inspect_model(write_model(folder / "m.onnx", f"g (bool c, float[1] x) => (float[1] y{size}) {{ {body} }}"))


def files_in_a_folder(folder, size):
    for index in range(size):
        (folder / f"{index}.onnx").touch()
    assert len(find_sources(folder)) == size


def levels_above_a_model(folder, size):
    model = write_model(folder.joinpath(*["below"] * size, "m.onnx"), MODEL)
    assert [each.name for each in find_sources(folder)] == [model.name]


def padded(path, text, size):
    path.write_bytes(text.ljust(size).encode())
    return path


def bytes_in_a_config(folder, size):
    read_config(config_file(padded(folder / "genai_config.json", '{"model": {}}', size)))


def bytes_in_a_recipe(folder, size):
    api.save_recipe(folder / "r.json", write_model(folder / "m.onnx", MODEL), folder / "out")
    read_recipe(padded(folder / "r.json", (folder / "r.json").read_text("utf-8"), size))


def bytes_in_a_text_model(folder, size):
    api.inspect_model(padded(folder / "m.onnxtxt", '<ir_version: 10, opset_import: ["": 17]>' + MODEL, size))


def nesting_in_a_config(folder, size):
    (folder / "genai_config.json").write_text('{"model": ' * size + "1" + "}" * size)
    read_config(config_file(folder))


def a_dimension(folder, size):
    api.inspect_model(write_model(folder / "m.onnx", MODEL), dims={"n": size})


def shapes_from_python(folder, size):
    model = write_model(folder / "m.onnx", MODEL)
    api.save_recipe(folder / "r.json", model, folder / "out", dims={"n": list(range(1, size + 1))})


def shapes_in_a_recipe(folder, size):
    api.save_recipe(folder / "r.json", write_model(folder / "m.onnx", MODEL), folder / "out", dims={"n": [1, 2]})
    compact = json.dumps(json.loads((folder / "r.json").read_text("utf-8")))
    (folder / "r.json").write_text(compact.replace("[1, 2]", str(list(range(1, size + 1)))), "utf-8")
    assert len(read_recipe(folder / "r.json").edits.each_shape()) == size


def shapes_in_a_recipes_own_field(folder, size):
    api.save_recipe(folder / "r.json", write_model(folder / "m.onnx", MODEL), folder / "out", dims={"n": 1})
    compact = json.dumps(json.loads((folder / "r.json").read_text("utf-8")))
    more = json.dumps({"n": list(range(2, size + 1))})
    (folder / "r.json").write_text(compact.replace('"dims"', f'"more_sizes": {more}, "dims"'), "utf-8")
    assert len(read_recipe(folder / "r.json").edits.each_shape()) == size


def compile_t5(folder, source, **options):
    report = api.compile_model(source, folder / "out", pipeline=True, target="cpu", verify="none", **options)
    return json.loads(Path(report.output, "pipeline.json").read_text("utf-8"))["context_length"]


def tokens_in_a_cache(folder, size):
    assert compile_t5(folder, DATA / "encoder-decoders" / "t5", context_length=size) == size


def bytes_in_a_position_table(folder, size):
    source = decoder(folder, **FORMS["positions sliced from a table"], **WEIGHTS)
    fix_kv_cache(load_model(source), math.ceil(size / WEIGHTS["rows"][0].nbytes))


def lines_of_text(folder, size):
    (folder / "s.txt").write_text("a cat\n" * size)
    assert len(read(folder / "s.txt", text_interface(folder))[0]) == size


def rows_of_an_array(folder, size):
    np.savez(folder / "s.npz", x=np.zeros((size, 2), np.float32))
    assert len(read(folder / "s.npz", interface(None, ROW))[0]) == size


def sample_files(folder, size):
    for index in range(size):
        write_picture(folder / f"{index}.png", "red")
    assert len(read(folder, interface(None, PIXELS))[0]) == size


def characters_in_a_line(folder, size):
    (folder / "s.txt").write_text("a" * size + "\n")
    read(folder / "s.txt", text_interface(folder))


def pixels_in_a_picture(folder, size):
    write_picture(folder / "s.png", "red", (size, 1))
    read(folder / "s.png", interface(None, PIXELS))


def write_recording(path, seconds):
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, seconds * RATE), RATE)


def listener(folder, length="length"):
    write_json(folder / "model" / "preprocessor_config.json", {"sampling_rate": RATE})
    return interface(folder / "model", {"input_values": ("float32", 1, length)})


def seconds_in_a_recording(folder, size):
    write_recording(folder / "s.wav", size)
    read(folder / "s.wav", listener(folder))


class Case(NamedTuple):
    limit: str
    give: Callable[[Path, int], None]
    """Gives the app input of that size, in an empty folder."""
    words: str
    lowered: int | None = None
    """Stands in for a limit whose real size is slow to reach."""


CASES = [
    Case("MAX_NODES", nodes_in_a_model, "limit of 3 nodes", 3),
    Case("MAX_DRAWN_NODES", nodes_in_a_drawing, "limit of 3 for drawing", 3),
    Case("MAX_SUBGRAPH_DEPTH", nested_subgraphs, "deeper than the limit of 16"),
    Case("MAX_FOLDER_ENTRIES", files_in_a_folder, "limit of 3 files", 3),
    Case("MAX_FOLDER_DEPTH", levels_above_a_model, "down to 4 levels"),
    Case("MAX_TEXT_BYTES", bytes_in_a_config, "limit of 4.0 MiB"),
    Case("MAX_TEXT_BYTES", bytes_in_a_recipe, "limit of 4.0 MiB"),
    Case("MAX_TEXT_BYTES", bytes_in_a_text_model, "limit of 4.0 MiB"),
    Case("MAX_JSON_DEPTH", nesting_in_a_config, "limit of 64 levels"),
    Case("MAX_DIMENSION", a_dimension, "limit of 2,147,483,647"),
    Case("MAX_SHAPES", shapes_from_python, "the limit is 16"),
    Case("MAX_SHAPES", shapes_in_a_recipe, "the limit is 16"),
    Case("MAX_SHAPES", shapes_in_a_recipes_own_field, "the limit is 16"),
    Case("MAX_FIXED_CACHE_TOKENS", tokens_in_a_cache, "past the limit of 3", 3),
    Case("MAX_POSITION_TABLE_BYTES", bytes_in_a_position_table, "the limit is 320 B", 320),
    Case("MAX_SAMPLES", lines_of_text, "limit of 3 samples", 3),
    Case("MAX_SAMPLES", rows_of_an_array, "limit of 3 samples", 3),
    Case("MAX_SAMPLES", sample_files, "limit of 3 files", 3),
    Case("MAX_SAMPLE_CHARACTERS", characters_in_a_line, "limit of 100,000 characters"),
    Case("MAX_IMAGE_PIXELS", pixels_in_a_picture, r"limit of [\d,]+ pixels", 64),
    Case("MAX_AUDIO_SECONDS", seconds_in_a_recording, "limit of 10 minutes"),
]
CACHE_ENTRIES = "MAX_CACHE_ENTRIES"
ANNOTATIONS = "MAX_ANNOTATION_BYTES"
"""These two refuse nothing, and have tests of their own."""


def lower(monkeypatch, limit, value):
    """In each loaded module that imported it. A module that is loaded later keeps the real one."""
    for name, module in list(sys.modules.items()):
        if name.startswith("workbench.") and module is not limits and limit in vars(module):
            monkeypatch.setattr(module, limit, value)


def test_every_limit_has_a_test():
    assert {CACHE_ENTRIES, ANNOTATIONS, *(case.limit for case in CASES)} == LIMITS.keys()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.give.__name__)
def test_input_past_a_limit_is_refused(case, tmp_path_factory, monkeypatch):
    size = case.lowered or LIMITS[case.limit]
    if case.lowered:
        case.give(tmp_path_factory.mktemp("before"), size + 1)  # this also loads the modules that enforce it
        lower(monkeypatch, case.limit, size)
    case.give(tmp_path_factory.mktemp("at"), size)
    with pytest.raises(api.WorkbenchError, match=case.words):
        case.give(tmp_path_factory.mktemp("past"), size + 1)


def test_a_config_cannot_choose_a_cache_past_the_limit(tmp_path, monkeypatch):
    source = shutil.copytree(DATA / "encoder-decoders" / "t5", tmp_path / "t5")
    config = json.loads((source / "config.json").read_text("utf-8"))
    write_json(source / "config.json", config | {"max_target_positions": 4})
    assert compile_t5(tmp_path / "before", source) == 4
    lower(monkeypatch, "MAX_FIXED_CACHE_TOKENS", 3)
    assert compile_t5(tmp_path / "after", source) == 3


def test_a_picture_past_the_limit_is_named_and_skipped(tmp_path, monkeypatch):
    write_picture(tmp_path / "small.png", "red", (8, 8))
    write_picture(tmp_path / "large.png", "red", (8, 9))
    assert len(read(tmp_path, interface(None, PIXELS))[0]) == 2
    lower(monkeypatch, "MAX_IMAGE_PIXELS", 64)
    samples, notes = read(tmp_path, interface(None, PIXELS))
    assert [each.name for each in samples] == ["small.png"]
    assert "Skipped large.png: it has more than the limit" in notes


def test_cocos_labels_past_the_limit_are_named_and_left_out(tmp_path, monkeypatch):
    write_picture(tmp_path / "a.png", "red")
    labels = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [], "categories": []}
    write_json(tmp_path / "coco.json", labels)
    detector = interface(None, PIXELS, {"boxes": ("float32", 1, 9, 4), "scores": ("float32", 1, 9)})
    lower(monkeypatch, ANNOTATIONS, len(json.dumps(labels)))
    assert read(tmp_path, detector)[0][0].true_boxes
    lower(monkeypatch, ANNOTATIONS, len(json.dumps(labels)) - 1)
    [sample], notes = read(tmp_path, detector)
    assert (sample.true_boxes, "coco.json was not read: it is larger than" in notes) == (None, True)


def test_a_recording_past_the_limit_is_skipped_unless_the_model_takes_only_its_start(tmp_path):
    recordings = tmp_path / "recordings"
    recordings.mkdir()
    write_recording(recordings / "short.wav", 1)
    write_recording(recordings / "long.wav", limits.MAX_AUDIO_SECONDS + 1)
    samples, notes = read(recordings, listener(tmp_path))
    assert [each.name for each in samples] == ["short.wav"]
    assert "Skipped long.wav: it is longer than the limit" in notes
    assert len(read(recordings, listener(tmp_path, 30 * RATE))[0]) == 2


def test_entries_past_the_limit_push_out_those_of_earlier_jobs(monkeypatch):
    lower(monkeypatch, CACHE_ENTRIES, 32)
    for number in range(40):
        Cache().keep(str(number), b"record", {}, bool)
    kept = {path.name for path in cache_folder().iterdir()}
    assert 30 <= len(kept) <= 32
    assert "39" in kept
