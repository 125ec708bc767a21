"""Flags, labels, titles and scopes follow from each option's one declaration."""

import typing

import pytest

from tests.support import DECODERS
from workbench.cli.compile import compile_command
from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.option import Scope
from workbench.records.request.request import Request
from workbench.records.request.titles import variant_titles
from workbench.records.request.unused import offered_options, unused_options
from workbench.records.request.wording import naming_controls

CHAT = str(DECODERS / "llama-gqa")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Use --verify load.", 'Use "Verify: Reload it".'),
        ("Add --samples PATH, with 100 or more.", 'Add "Samples", with 100 or more.'),
        ("Leave out --no-fit.", 'Leave out "Rewrite what the NPU refuses: off".'),
        ("Give the size: --dim phonemes=N", 'Give the size: "Dimensions > phonemes"'),
        ("Add --exclude-kv-cache --dim length=8.", 'Add "Exclude KV cache" "Dimensions > length: 8".'),
        ("Add --post softmax:axis=1.", 'Add "Edit > Add step, after the model: softmax" (Axis: 1).'),
        ("Use a --window under 64 (or --target cpu).", 'Use a "Prompt window" under 64 (or "Target: CPU").'),
        ("Without --limit, it stops early.", 'Without "Most samples", it stops early.'),
        ("Run: workbench compile m.onnx --dim n=1", "Run: workbench compile m.onnx --dim n=1"),
        ("Use --part SECTION=TARGET: vision.", 'Use "Parts": vision.'),
        ("To correct it, run: workbench config fix 'a b'", 'To correct it, open "GenAI config > Checks".'),
        (
            "Run: python -m onnxruntime_genai.models.builder -o F",
            "Run: python -m onnxruntime_genai.models.builder -o F",
        ),
        ("Add --yes to agree.", "Add --yes to agree."),
        ("The node a--dim is wrong.", "The node a--dim is wrong."),
    ],
)
def test_the_window_names_the_control_in_place_of_its_flag(message, shown):
    assert naming_controls(message) == shown


@pytest.mark.parametrize("option", COMPILE_OPTIONS, ids=lambda option: option.name)
def test_each_declaration_gives_a_flag_its_help_and_its_controls_name(option):
    [parameter] = [each for each in compile_command.params if option.flag in each.opts]
    assert (parameter.name, parameter.help) == (option.name, option.help)
    assert naming_controls(f"Use {option.flag}.").startswith(f'Use "{option.label}')


def test_every_scope_is_used():
    assert {option.scope for option in COMPILE_OPTIONS} == set(typing.get_args(Scope))


@pytest.mark.parametrize(
    ("job", "setting", "reason"),
    [
        ({"target": "cpu"}, {"embed": True}, "the target is the CPU"),
        ({"target": "cpu", "also_for": ["intel-npu"]}, {"embed": True}, None),
        ({"weights": "embedded"}, {"weights_threshold": 8}, "all weights are embedded"),
        ({"pipeline": True}, {"window": 8}, "the output is a pipeline, not a GenAI package"),
        ({"pipeline": True}, {"context_length": 8}, None),
        ({"source": CHAT, "parts": {"vision": "intel-npu"}}, {"window": 8}, "no decoder is compiled for an NPU"),
        ({"source": CHAT}, {"inputs": "a.npz"}, "a GenAI decoder is compared on prompts"),
        ({"samples": "photos"}, {"inputs": "a.npz"}, "--samples is given"),
        ({}, {"share_weights": False}, "the output is one ONNX model, not a GenAI package"),
        ({"edits": {"dims": {"n": [1, 2]}}}, {"share_weights": False}, None),
        ({}, {"pixel_order": "bgr"}, None),
        ({"handoff": False}, {"pixel_order": "bgr"}, "--samples is not given"),
    ],
)
def test_an_option_without_effect_has_a_reason_and_a_control_only_while_it_is_set(job, setting, reason):
    [option] = [each for each in COMPILE_OPTIONS if each.name in setting]
    request = Request.of(**job, **setting)
    assert unused_options(request).get(option) == reason
    assert option in offered_options(request)
    assert (option in offered_options(Request.of(**job))) == (reason is None)


def test_results_are_titled_by_the_settings_in_which_they_differ():
    edits = {"dims": {"n": [1, 2]}, "exclude_kv_cache": True, "steps": [{"side": "post", "spec": "softmax"}]}
    other = {"edits": edits, "quantize": "w8a8", "fit": False, "output": "elsewhere", "name": "b", "force": True}
    assert variant_titles([{}, other]) == ["Float · With KV cache", "int8 (w8a8) · No KV cache · softmax"]


def _steps(*specs):
    return {"edits": {"steps": [{"side": "post", "spec": spec} for spec in specs]}}


@pytest.mark.parametrize(
    ("requests", "titles"),
    [
        (
            [{"memory_budget": 832}, {"edits": {"exclude_kv_cache": True, "dims": {"batch_size": 1, "length": 8}}}],
            ["With KV cache", "No KV cache"],
        ),
        (
            [{"memory_budget": 832, "context_length": 64}, {"memory_budget": 960, "context_length": 128}],
            ["Context length 64", "Context length 128"],
        ),
        ([{"memory_budget": 832}, {"memory_budget": 960}], ["Compile memory 832", "Compile memory 960"]),
        ([{"options": {"a": "1"}}, {"options": {"a": "1", "b": "2"}}], ["Default b", "b=2"]),
        ([_steps("mean-pool"), _steps("mean-pool", "softmax")], ["Without softmax", "softmax"]),
        ([_steps("softmax", "topk"), _steps("topk", "softmax")], ["softmax, topk", "topk, softmax"]),
        ([{}, {"tune": True}], ["Not tuned", "Tuned"]),
        ([{}, {"fit": False}], ["Rewrite what the NPU refuses on", "Rewrite what the NPU refuses off"]),
        (
            [{"edits": {"dims": {"n": 1}}}, {"edits": {"dims": {"n": 2}}, "quantize": "w8a8", "samples": "photos"}],
            ["Float · n 1", "int8 (w8a8) · n 2"],
        ),
        ([{"target": "cpu"}, {"target": "cpu"}], ["CPU", "CPU"]),
    ],
)
def test_a_title_leaves_out_what_only_follows_from_the_real_difference(requests, titles):
    assert variant_titles(requests) == titles
