"""An output folder gets passed on, so it holds nothing of the user's but the model. The user still sees the details."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.plans.chat.folders import copy_of, edit_config, with_vision
from tests.support import DATA, workbench, write_model
from workbench.app.workspace.finding import find
from workbench.app.workspace.history import History
from workbench.app.workspace.workspace import Workspace
from workbench.base.settings import home
from workbench.records.report.page import render_page
from workbench.records.request.request import Request

MARK = "zq7private"
VALUE = np.float32(0.7310529)
CPU = {"target": "cpu"}

marks = st.text("aZ9 é模-&'", max_size=5).map(lambda text: f"{MARK}{text}x")
neighbours = st.lists(
    st.sampled_from(["{}.txt", "{}.json", "{}.bin", "{}.npz", "{}.log", "{}.safetensors", "{}/a.csv", "data/{}.md"]),
    min_size=2,
    unique=True,
)


def marked_files(folder):
    """The files with a mark in their name or content, also inside archives."""
    needles = MARK.encode(), MARK.encode("utf-16-le"), VALUE.tobytes() * 2
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        contents = [str(path.relative_to(folder)).encode(), path.read_bytes()]
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        if any(needle in content for needle in needles for content in contents):
            found.append(path.relative_to(folder).as_posix())
    return sorted(found)


def plant_neighbours(folder, mark, patterns):
    """Under names of their own, and under those that a model's files have."""
    for name in (*patterns, "README.md", "labels.txt"):
        path = folder / name.format(mark)
        path.parent.mkdir(exist_ok=True)
        path.write_text(mark, "utf-8")
    for name in ("config.json", "generation_config.json", "processor_config.json", "tokenizer_config.json"):
        path = folder / name
        content = json.loads(path.read_text("utf-8")) if path.exists() else {"owner": mark}
        if name != "tokenizer_config.json" or path.exists():
            path.write_text(json.dumps(content | {"db_password": mark}), "utf-8")


def marked_photos(folder, mark, count=4):
    model, photos = photo_model(folder, count)
    for number, photo in enumerate(sorted(photos.iterdir())):
        (photos / f"{mark}{number % 2}").mkdir(exist_ok=True)
        photo.rename(photos / f"{mark}{number % 2}" / f"{mark}{number}.png")
    (photos / f"{mark} broken.png").write_text(mark, "utf-8")
    (photos / f"{mark}.doc").write_text(mark, "utf-8")
    return model, photos


def photos(folder, mark):
    model, samples = marked_photos(folder, mark)
    return model, CPU | {"samples": samples}


def quantized(folder, mark):
    model, samples = marked_photos(folder, mark, 18)
    return model, CPU | {"samples": samples, "quantize": "w8a16", "guard": 0.1}


def table(folder, mark):
    model, _ = text_model(folder)
    rows = [f"{mark} text,{mark} label,{mark} other", *(f"a good day {mark} {n},{n % 2},{mark}" for n in range(6))]
    (samples := folder / "rows.csv").write_text("\n".join(rows), "utf-8")
    return model, CPU | {"samples": samples, "columns": "1", "dims": {"sequence_length": 8}}


def arrays(folder, mark):
    model = write_model(folder / "model" / "m.onnx", "g (float[n, 8] x) => (float[n, 8] y) { y = Relu(x) }")
    (samples := folder / "arrays").mkdir()
    np.savez(samples / f"{mark}.npz", x=np.full((1, 8), VALUE), **{mark: np.zeros(1)})
    return model, CPU | {"samples": samples}


def inputs(folder, mark):
    model, _ = arrays(folder, mark)
    return model, CPU | {"inputs": (folder / "arrays" / f"{mark}.npz").rename(folder / "inputs.npz")}


def shapes(folder, mark):
    model, samples = marked_photos(folder, mark)
    return model, CPU | {"samples": samples, "dims": {"batch_size": [1, 2]}}


def chips(folder, mark):
    model, options = arrays(folder, mark)
    return model, options | {"target": "snapdragon-x"}


def chat(folder, mark):
    return copy_of("llama-gqa", folder / "chat"), CPU


def chat_for_two_chips(folder, mark):
    return copy_of("llama-gqa", folder / "chat"), {"target": "snapdragon-x", "verify": "none"}


def multi_modal(folder, mark):
    return with_vision(folder / "seeing"), {"parts": {"vision": "cpu"}, "dims": {"patches": 4}, "verify": "load"}


def pipeline(folder, mark):
    (samples := folder / "speech").mkdir()
    soundfile.write(samples / f"{mark}.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 16000)
    source = shutil.copytree(DATA / "encoder-decoders" / "whisper", folder / "whisper")
    return source, CPU | {"pipeline": True, "samples": samples, "context_length": 8}


@pytest.mark.parametrize("kind", [photos, quantized, table, arrays, inputs, shapes, chat, multi_modal, pipeline])
@settings(max_examples=2, phases=[Phase.generate])
@given(mark=marks, patterns=neighbours)
def test_no_marked_text_enters_any_kind_of_output(tmp_path_factory, kind, mark, patterns):
    require_no_marks(tmp_path_factory.mktemp("job"), kind, mark, patterns)


@pytest.mark.emulator
@pytest.mark.parametrize("kind", [chips, chat_for_two_chips])
def test_no_marked_text_enters_an_output_for_two_chips(tmp_path, kind):
    require_no_marks(tmp_path, kind, MARK, ["{}.txt", "{}/a.csv"])


def require_no_marks(folder, kind, mark, patterns):
    source, options = kind(folder, mark)
    plant_neighbours(source if source.is_dir() else source.parent, mark, patterns)
    report = api.compile_model(source, folder / "out", **options)
    assert marked_files(folder / "out") == []
    assert MARK not in render_page(report)
    assert any(note.startswith("Left out") for note in report.notes)
    if "samples" in options and source.is_file():
        assert MARK in api.evaluate(report.output, options["samples"]).worst[0].sample
        assert marked_files(folder / "out") == []
        [output] = (folder / "out").iterdir()
        stored = json.loads((output / "report.json").read_text("utf-8"))
        assert stored["request"]["samples"] == str(options["samples"])


def test_no_marked_text_enters_an_edited_model(tmp_path):
    model, samples = marked_photos(tmp_path, MARK, 18)
    plant_neighbours(model.parent, MARK, ["{}.txt"])
    api.edit_model(model, tmp_path / "out" / "m.onnx", quantize="w8a16", guard=0.1, samples=samples)
    assert marked_files(tmp_path / "out") == []


def test_samples_are_stored_on_request_but_their_names_are_not(tmp_path):
    model, options = arrays(tmp_path, MARK)
    api.compile_model(model, tmp_path / "out", store_samples=True, **options)
    assert marked_files(tmp_path / "out") == ["m-cpu/check/0.npz"]


def test_the_page_of_a_job_that_failed_on_its_samples_does_not_name_them(tmp_path):
    model, samples = photo_model(tmp_path, 0)
    (samples / f"{MARK}.png").write_text("no picture")
    with pytest.raises(api.JobFailed, match=MARK) as failure:
        api.compile_model(model, tmp_path / "out", samples=samples, **CPU)
    assert MARK not in render_page(failure.value.report)


def test_what_the_runtime_prints_while_it_runs_the_samples_stays_out_of_the_log(tmp_path):
    model, options = inputs(tmp_path, MARK)
    # The runtime warns of this whenever it loads the original.
    write_model(model, "g (float[n, 8] x) => (float[n, 8] y) { y = Relu(x) }", unused=np.ones(3, np.float32))
    events = []
    report = api.compile_model(model, tmp_path / "out", on_event=events.append, **options)
    stored = Path(report.output).with_name("compile.log").read_text("utf-8")
    assert stored.count("'unused'") < events[-1].log.count("'unused'")


def test_a_models_own_files_are_copied_as_they_are(tmp_path):
    model, _ = text_model(tmp_path)
    model.with_name("labels.txt").write_bytes(b"down\nup\n")
    model.with_name("config.json").write_text('{"architectures": ["Bert"], "model_type": "bert", "rare": 1}')
    folder = Path(api.compile_model(model, tmp_path / "out", **CPU).output).parent
    for name in ("config.json", "labels.txt", "tokenizer.json"):
        assert (folder / name).read_bytes() == model.with_name(name).read_bytes()


def test_an_apps_config_gives_only_what_describes_the_model(tmp_path):
    model, _ = text_model(tmp_path)
    labels = {"id2label": {"0": "sad", "1": "glad"}}
    model.with_name("config.json").write_text(json.dumps(labels | {"server": MARK}))
    report = api.compile_model(model, tmp_path / "out", **CPU)
    assert json.loads(Path(report.output).with_name("config.json").read_text()) == labels
    assert any("config.json" in note and "server" in note for note in report.notes)


def test_a_package_carries_what_its_config_names_and_a_note_names_the_rest(tmp_path):
    source = with_vision(tmp_path / "seeing")
    edit_config(source, lambda config: config["model"]["vision"].update(config_filename="eyes/steps.json"))
    needed = {"eyes/steps.json", "LICENSE", "adapters/style.onnx_adapter", "chat_template.jinja"}
    for name in (*needed, "eyes/diary.txt", "data/a.csv"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("{}")
    report = api.compile_model(source, tmp_path / "out", parts={"decoder": "cpu"}, verify="none")
    assert needed | {"eyes/vision.onnx", "tokenizer.json"} <= {file.name for file in report.files}
    [note] = (note for note in report.notes if note.startswith("Left out"))
    assert note.endswith(": data/, expected.npz, eyes/diary.txt.")


@pytest.fixture
def evaluated(tmp_path):
    model, samples = marked_photos(tmp_path, MARK)
    report = api.compile_model(model, tmp_path / "out", samples=samples, **CPU)
    api.evaluate(report.output, samples)
    return Path(report.output).parent


def test_the_user_still_sees_the_details_after_a_check_and_a_move(evaluated, tmp_path):
    before = api.read_report(evaluated)
    assert MARK in before.evaluation.worst[0].sample
    assert MARK in " ".join(before.notes)
    assert workbench("check", evaluated).returncode == 0
    moved = evaluated.rename(tmp_path / "moved")
    after = api.read_report(moved)
    assert (after.evaluation, after.notes, after.device_check.status) == (before.evaluation, before.notes, "passed")
    assert marked_files(moved) == []


def test_the_details_go_when_the_cache_is_cleared_and_the_figures_stay(evaluated, tmp_path):
    assert workbench("cache", "--clear").returncode == 0
    assert marked_files(home()) == []
    found = api.read_report(evaluated).evaluation
    assert (found.worst, found.top1_agreement) == ((), 1)
    job, again = (tmp_path / "photo", evaluated.parent), CPU | {"samples": tmp_path / "photos", "overwrite": True}
    assert api.compile_model(*job, **again).up_to_date
    next((tmp_path / "photos").glob("*/*.png")).unlink()
    assert not api.compile_model(*job, **again).up_to_date


def test_the_details_go_when_a_moved_result_is_removed_from_the_list(evaluated, tmp_path):
    workspace, found = Workspace(History()), find([evaluated.rename(tmp_path / "moved")], Request())
    workspace.add(found)
    [result] = found.results
    assert result.load().evaluation.worst
    workspace.forget(result)
    workspace.history.flush()
    assert marked_files(home()) == []


def test_the_details_fit_no_other_output_and_go_with_a_replaced_one(evaluated, tmp_path):
    model = tmp_path / "photo" / "model.onnx"
    other = Path(api.compile_model(model, tmp_path / "other", **CPU).output).parent
    shutil.copytree(other, evaluated, dirs_exist_ok=True)
    assert MARK not in api.read_report(evaluated).to_json()
    api.compile_model(model, evaluated.parent, overwrite=True, force=True, **CPU)
    assert marked_files(home()) == []


def test_evaluating_a_copy_leaves_the_originals_details(evaluated, tmp_path):
    copy, before = shutil.copytree(evaluated, tmp_path / "copy"), api.read_report(evaluated)
    found = api.evaluate(copy, tmp_path / "photos", limit=2)
    assert (api.read_report(evaluated), api.read_report(copy).evaluation) == (before, found)


def test_a_stream_leaves_no_details_behind(tmp_path):
    model, samples = marked_photos(tmp_path, MARK)
    api.compile_to_bytes(model, samples=samples, **CPU)
    assert marked_files(home()) == []


def test_a_report_with_the_details_inside_opens_whole(evaluated):
    whole = json.loads(api.read_report(evaluated).to_json())
    del whole["private"]
    (evaluated / "report.json").write_text(json.dumps(whole))
    shutil.rmtree(home())
    assert MARK in api.read_report(evaluated).evaluation.worst[0].sample
    api.check_output(evaluated)
    assert MARK in api.read_report(evaluated).evaluation.worst[0].sample
