"""Ask ONNX Runtime GenAI about a config, and generate with it."""

import contextlib
import functools
import importlib
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai

from workbench.base.files import shown
from workbench.worker.channel import Channel
from workbench.worker.messages.genai import (
    DescribeGenAI,
    FindRefusal,
    GenAIBuild,
    GenAIPlugin,
    GenerateTwice,
    KnowsModelType,
)
from workbench.worker.vendors.plain import Bundled, bundled_plugins

_CONFIG_NAME = "genai_config.json"

if hasattr(genai, "disable_telemetry_events"):  # a vendor's Python may hold a release from before its telemetry
    genai.disable_telemetry_events()


def load_model(folder: Path, text: str, plugin: GenAIPlugin | None = None) -> Any:
    """A `genai.Model` of the folder, under the config that is given."""
    for each in _installed_plugins():
        if f'"{each.genai_name}' in text.lower():
            _register(each.provider, importlib.import_module(each.module).get_library_path())
    if plugin:
        from workbench.worker.tasks.plugins import locate

        _register(plugin.provider, locate(plugin.provider, plugin.module, plugin.library).path)
    # A config remembers its folder as it was given, so one read from "." finds its files wherever we go next.
    with _folder_with(text) as scratch, contextlib.chdir(scratch):
        config = genai.Config(os.curdir)
    with contextlib.chdir(shown(folder)):
        return genai.Model(config)


def load_tokenizer(folder: Path, model: Any) -> Any:
    with contextlib.chdir(shown(folder)):
        return genai.Tokenizer(model)


def refusal(channel: Channel, task: FindRefusal) -> str | None:
    with _folder_with(task.text) as scratch:
        try:
            genai.Config(scratch)
        except RuntimeError as error:
            return str(error)
    return None


def knows_model_type(channel: Channel, task: KnowsModelType) -> bool:
    with _folder_with(task.text) as scratch:
        try:
            genai.Model(scratch)
        except RuntimeError as error:
            return "Unsupported model_type" not in str(error)
    return True


def describe(channel: Channel, task: DescribeGenAI) -> GenAIBuild:
    import onnxruntime

    plugins = [each.genai_name for each in _installed_plugins()]
    return GenAIBuild(genai.__version__, [*onnxruntime.get_available_providers(), *plugins])


def generate_runs(channel: Channel, task: GenerateTwice) -> None:
    model = load_model(task.folder, task.text)
    channel.ask([])
    for _ in range(2):
        channel.ask(_generate(model, task.prompt, task.max_length, task.tokens))


def _generate(model: Any, prompt: list[int], max_length: int, count: int) -> list[int]:
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(
        max_length=max_length, min_length=max_length, do_sample=False, num_beams=1, num_return_sequences=1, batch_size=1
    )
    generator = genai.Generator(model, parameters)
    generator.append_tokens(np.array(prompt, np.int32))
    tokens: list[int] = []
    while len(tokens) < count and not generator.is_done():
        generator.generate_next_token()
        tokens.append(int(generator.get_next_tokens()[0]))
    return tokens


def _installed_plugins() -> list[Bundled]:
    return [each for each in bundled_plugins() if importlib.util.find_spec(each.module)]


@functools.cache
def _register(name: str, path: str) -> None:
    genai.register_execution_provider_library(name, path)


@contextlib.contextmanager
def _folder_with(text: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="workbench-") as scratch:
        Path(scratch, _CONFIG_NAME).write_bytes(text.encode())
        yield scratch
