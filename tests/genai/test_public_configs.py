import difflib

import pytest

from tests.genai.support import NAME, folder_with
from tests.support import SHARED
from workbench.genai.config.document import GenAIConfig

FILES = sorted((SHARED / "genai-configs").glob("*.json")) or [SHARED / "absent"]  # so that the skip gives its reason
CAUSES = {
    "multimodal-options": "session.use_device_allocator_for_initializers",
    "phi3v-cuda-2024": "image_features",
    "qwen25-ryzenai-npu": "config_entries",
}

pytestmark = [
    pytest.mark.shared,
    pytest.mark.usefixtures("one_worker"),
    pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem),
]


def test_it_saves_byte_for_byte_and_an_edit_adds_one_line(tmp_path, refusal, file):
    original = file.read_bytes()
    config = GenAIConfig(folder_with(tmp_path, original))
    config.save()
    assert (tmp_path / NAME).read_bytes() == original
    config.set("decoder", "session", "log_severity_level", 3)
    config.save()
    lines = difflib.diff_bytes(difflib.unified_diff, original.split(b"\n"), (tmp_path / NAME).read_bytes().split(b"\n"))
    assert [line[:1] + line[1:].strip() for line in list(lines)[2:] if line[:1] in b"+-"] == [
        b'+"log_severity_level": 3,'
    ]
    for name in config.show()["sections"]:
        config.set(name, "provider:qnn", "soc_model", 60)
    config.preset("low-memory")
    assert bool(refusal(config.text)) == bool(refusal(original.decode()))


def test_it_has_an_error_only_if_the_runtime_refuses_it(tmp_path, refusal, file):
    config = GenAIConfig(folder_with(tmp_path, file.read_bytes()))
    errors = [finding.message for finding in config.check() if finding.severity == "error"]
    assert len(errors) == bool(refusal(config.text)) == (file.stem in CAUSES)
    assert all(CAUSES[file.stem] in error for error in errors)
    assert bool(config.fix()) == bool(errors) and refusal(config.text) is None
