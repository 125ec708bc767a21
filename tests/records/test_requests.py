"""The command, the recipe and the keywords describe the same job, and no setting is ignored in silence."""

import json
import sys

import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as api
from tests.models import dense
from tests.support import DECODERS, workbench
from workbench.cli.compile import compile_command
from workbench.cli.options import given as given_options
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.jobs.planning import read_jobs, with_settings
from workbench.records.request.command import command_arguments
from workbench.records.request.edits import take_edits
from workbench.records.request.recipe import read_recipe, write_recipe
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.storable import storable
from workbench.targets.registry import TARGETS

WORD = st.text("abé模 '$-_.", min_size=1, max_size=6).map(lambda text: f"a{text}z")
STEPS = [
    Step("pre", "rename:on=attention_mask,to=keep"),
    Step("pre", "image:size=32"),
    Step("post", "mean-pool"),
    Step("post", "topk:k=3"),
    Step("post", "softmax"),
]


def values_of(option, root):
    """From the declaration alone, so that a new option is drawn too."""
    limits = option.limits
    if option.is_path or option.name == "python":
        return WORD.map(lambda name: str(root / name))
    if option.choices:
        return st.sampled_from(list(option.choices))
    if option.name == "pinned_repairs":
        return st.dictionaries(WORD, st.sampled_from(["cpu", "rewrite", "shift:4"]), max_size=2)
    if option.scope == "scaling":
        return st.sampled_from(["0.5", "2"])
    if option.name == "parts":
        return st.dictionaries(WORD, st.sampled_from(list(TARGETS)), max_size=2)
    return {
        bool: st.booleans(),
        int: st.integers(limits.ge or 1, limits.le or 9999),
        float: st.floats(limits.ge or 0, limits.le or 1, exclude_min=limits.gt is not None),
        str: WORD,
        dict: st.dictionaries(WORD, WORD | st.just("a=b"), max_size=2),
        tuple: st.lists(WORD, max_size=2),
    }[option.type]


@st.composite
def requests(draw, root):
    options = {name: values_of(option, root) for name, option in OPTIONS.items() if option.shapes_output}
    steps = [*STEPS, Step("post", str(root / "a b" / "head.onnx"))]
    edits = Edits({}, draw(st.booleans()), tuple(draw(st.lists(st.sampled_from(steps), max_size=4)))).with_sizes(
        draw(st.dictionaries(WORD, st.lists(st.integers(1, 4096), min_size=1, max_size=3), max_size=2))
    )
    target, *also_for = draw(st.lists(st.sampled_from(list(TARGETS)), min_size=1, max_size=3, unique=True))
    values = draw(st.fixed_dictionaries({"output": options.pop("output")}, optional=options))
    values |= {"samples": str(root / "a b")} if "quantize" in values else {}
    base = Request(source=str(root / "m.onnx"))
    return with_settings(base, {**values, "edits": edits, "target": target, "also_for": also_for})


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return dense(tmp_path_factory.mktemp("project") / "m.onnx").parent


@settings(max_examples=150)
@given(data=st.data())
def test_any_request_comes_back_from_its_command_and_its_recipe(root, data):
    request = data.draw(requests(root))
    with compile_command.make_context("compile", command_arguments(request)[1:]) as context:
        values = dict(context.params)
        paths, targets, edits = values.pop("paths"), values.pop("target"), take_edits(values)
        parsed = read_jobs(paths, {**given_options(values), "edits": edits}, targets, pytest.fail)
    assert parsed == [request.replace(overwrite=True)]
    write_recipe(request, recipe := root / "jobs" / "a.recipe.json")
    assert read_recipe(recipe) == storable(request)


def test_a_recipe_with_several_targets_makes_an_output_for_each(tmp_path, out):
    options = ["--target", "cpu", "--target", "snapdragon-x2-elite", "--verify", "none", "-o", out]
    recipe = tmp_path / "a.recipe.json"
    assert workbench("compile", dense(tmp_path / "m.onnx"), *options, "--save-recipe", recipe).returncode == 0
    reports = map(json.loads, workbench("compile", recipe, "--json").stdout.splitlines())
    assert [(each["target"], each["status"]) for each in reports] == [("cpu", "done"), ("snapdragon-x2-elite", "done")]


def test_a_parts_target_names_the_output_and_gets_the_options(out):
    options = {"parts": {"decoder": "snapdragon-x2-elite"}, "options": {"htp_performance_mode": "power_saver"}}
    report = api.compile_model(DECODERS / "llama-gqa", out, window=16, verify="none", **options)
    assert (report.target, report.output) == ("snapdragon-x2-elite", str(out / "llama-gqa-snapdragon-x2-elite"))
    config = (out / "llama-gqa-snapdragon-x2-elite" / "genai_config.json").read_text()
    assert '"htp_performance_mode": "power_saver"' in config


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for a Python is a shell script")
def test_a_part_is_compiled_by_the_python_that_was_remembered_for_its_target(tmp_path, out):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\ntouch "{tmp_path}/used"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    api.set_up_target("snapdragon-x2-elite", python=python)
    (tmp_path / "used").unlink(missing_ok=True)
    parts = {"decoder": "snapdragon-x2-elite"}
    report = api.compile_model(DECODERS / "llama-gqa", out, target="cpu", parts=parts, window=16, verify="none")
    assert (tmp_path / "used").exists()
    assert f"--python {python}" in report.command


def test_what_has_no_effect_on_a_plain_model_gets_a_note(tmp_path, out):
    flags = ["--window", "8", "--context-length", "9", "--part", "vision=cpu", "--dim", "batch=32", "--dim", "batch=2"]
    result = workbench("compile", dense(tmp_path / "m.onnx"), "-o", out, "--target", "cpu", *flags, "--json")
    report = json.loads(result.stdout)
    unused = [note.split(" had no effect")[0] for note in report["notes"] if "had no effect" in note]
    assert sorted(unused) == ["--context-length", "--dim batch=32", "--part", "--window"]
    assert (report["status"], report["dims"]) == ("done", {"batch": 2})


def test_inputs_for_a_decoder_get_a_note(tmp_path, out):
    (inputs := tmp_path / "inputs.npz").touch()
    report = api.compile_model(DECODERS / "llama-gqa", out, target="cpu", inputs=inputs, verify="full")
    assert any(note.startswith("--inputs had no effect") for note in report.notes)


def test_the_usage_lines_set_the_session_options(tmp_path, out):
    entries = {"session.disable_prepacking": "1"}
    report = api.compile_model(dense(tmp_path / "m.onnx"), out, target="cpu", session_options=entries, verify="none")
    exec(report.usage, names := {})
    assert isinstance(names["session"], onnxruntime.InferenceSession)
    assert names["session"].get_session_options().get_session_config_entry("session.disable_prepacking") == "1"
