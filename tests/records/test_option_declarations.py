"""Flags, keywords, labels and scopes follow from each option's one declaration."""

import pytest

from workbench.records.request.wording import naming_controls


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Use --verify load.", 'Use "Verify: Reload it".'),
        ("Add --samples PATH, with 100 or more.", 'Add "Samples", with 100 or more.'),
        ("Leave out --no-fit.", 'Leave out "Rewrite what the NPU refuses: off".'),
        ("Give the size: --dim phonemes=N", 'Give the size: "Dimensions: phonemes=N"'),
        ("Add --exclude-kv-cache --dim length=8.", 'Add "Exclude KV cache" "Dimensions: length=8".'),
        ("Add --pre image:size=224.", 'Add "Edit > Add step, before the model: image:size=224".'),
        ("Use a --window under 64 (or --target cpu).", 'Use a "Prompt window" under 64 (or "Target" cpu).'),
        ("Without --limit, it stops early.", 'Without "Most samples", it stops early.'),
        ("Run: workbench compile m.onnx --dim n=1", "Run: workbench compile m.onnx --dim n=1"),
        ("Add --yes to agree.", "Add --yes to agree."),
        ("The node a--dim is wrong.", "The node a--dim is wrong."),
    ],
)
def test_the_window_names_the_control_in_place_of_its_flag(message, shown):
    assert naming_controls(message) == shown
