"""Asking a folder whose config names a provider that cannot run it here."""

import sys

import pytest

import workbench as api
from tests.plans.chat.folders import copy_of
from tests.support import workbench


def with_provider(folder, provider):
    return copy_of(
        "llama-gqa", folder, lambda c: c["model"]["decoder"]["session_options"].update(provider_options=[provider])
    )


@pytest.mark.emulator
def test_a_provider_without_its_back_end_is_named_and_the_advised_fix_works(tmp_path):
    folder = with_provider(tmp_path / "my chat", {"qnn": {}})
    with pytest.raises(api.WorkbenchError, match="backend_type") as caught:
        api.ask(folder, "Hello")
    assert ".cc:" not in caught.value.message
    assert f"workbench config fix '{folder}'" in caught.value.advice
    assert "backend_type" in workbench("config", "check", folder).stdout
    assert "backend_type" in workbench("config", "measure", folder).stderr
    workbench("config", "fix", folder)
    assert api.ask(folder, "Hello", max_tokens=2)


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows build may have these providers")
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cuda", "needs onnxruntime-genai-cuda.*remove the provider"),
        ("OpenVINO", "needs Intel's.*remove the provider"),
        ("DirectML", "Did you mean DML.*config fix"),
    ],
)
def test_a_provider_that_is_not_here_is_named_with_the_remedy(tmp_path, name, words):
    with pytest.raises(api.WorkbenchError, match=words):
        api.ask(with_provider(tmp_path / "chat", {name: {}}), "Hello")
