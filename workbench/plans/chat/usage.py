"""A compiled GenAI folder's README and sample programs."""

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.genai.config.config_text import ConfigText
from workbench.plans.chat.loading import chat_template, whole_number, window_of
from workbench.plans.reply import DEFAULT_MAX_TOKENS
from workbench.records.report.parts import part_line
from workbench.records.report.report import Part
from workbench.stages.handoff.csharp import CSHARP_PROJECT, csharp_project
from workbench.stages.handoff.folder import PROGRAMS, README
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.programs import pip_packages
from workbench.stages.handoff.templates import render


class ChatFacts(NamedTuple):
    has_template: bool
    window: int
    context_length: int
    max_tokens: int = DEFAULT_MAX_TOKENS


def chat_facts(source: Path, config: ConfigText) -> ChatFacts:
    return ChatFacts(bool(chat_template(source)), window_of(config), whole_number(config, "context_length"))


def usage_lines(loading: Loading, chat: ChatFacts | None) -> str:
    """With a slot for the folder. `chat` is None where the folder is fed more than text."""
    return render("chat/usage.py.jinja", loading=loading, chat=chat)


def package_texts(
    name: str, chips: str, loading: Loading, chat: ChatFacts | None, parts: Sequence[Part], *, check: bool
) -> dict[str, str]:
    """By their names in the output. There are programs only for a folder that chats."""
    version = importlib.metadata.version("onnxruntime-genai")
    packages = [*pip_packages(loading), f'"onnxruntime-genai>={version}"']
    values = {"name": name, "chips": chips, "loading": loading, "chat": chat, "packages": packages, "check": check}
    values["parts"] = list(map(part_line, parts))
    files = [README, *PROGRAMS.values()] if chat else [README]
    texts = {file: render(f"chat/{Path(file).name}.jinja", **values) for file in files}
    if chat:
        texts[CSHARP_PROJECT] = csharp_project(loading, {"Microsoft.ML.OnnxRuntimeGenAI": version})
    return texts
