"""A compiled GenAI folder's README and sample programs."""

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.genai.config.config_text import ConfigText
from workbench.plans.chat.folder_index import Listed
from workbench.plans.chat.loading import chat_template, whole_number, window_of
from workbench.plans.reply import DEFAULT_MAX_TOKENS
from workbench.records.report.parts import part_line
from workbench.records.report.report import Member, Part
from workbench.stages.handoff.csharp import CSHARP_PROJECT, csharp_project
from workbench.stages.handoff.folder import PROGRAMS, README
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.programs import pip_packages
from workbench.stages.handoff.templates import render, static_text

_LOADER = "usage/genai_loader.py"


class ChatFacts(NamedTuple):
    has_template: bool
    window: int
    context_length: int
    max_tokens: int = DEFAULT_MAX_TOKENS


class PackagedFolder(NamedTuple):
    """One of those in a package for any PC."""

    listed: Listed
    loading: Loading
    chat: ChatFacts


def chat_facts(source: Path, config: ConfigText) -> ChatFacts:
    return ChatFacts(bool(chat_template(source)), window_of(config), whole_number(config, "context_length"))


def usage_lines(loading: Loading, chat: ChatFacts | None) -> str:
    """With a slot for the folder. `chat` is None where the folder is fed more than text."""
    return render("chat/usage.py.jinja", loading=loading, chat=chat, folders=False)


def any_pc_usage(chat: ChatFacts) -> str:
    return render("chat/usage.py.jinja", loading=Loading(), chat=chat, folders=True)


def package_texts(
    name: str, chips: str, loading: Loading, chat: ChatFacts | None, parts: Sequence[Part], *, check: bool
) -> dict[str, str]:
    """By their names in the output. There are programs only for a folder that chats."""
    values = {"name": name, "chips": chips, "check": check, "parts": list(map(part_line, parts))}
    return _texts(loading, chat, pip_packages(loading), folders=[], **values)


def any_pc_texts(name: str, folders: Sequence[PackagedFolder], members: Sequence[Member]) -> dict[str, str]:
    """For the root of a package for any PC. `folders` are best first."""
    nuget = {package: version for each in folders for package, version in each.loading.nuget.items()}
    loading = Loading(nuget=nuget, members=tuple(members))
    return {_LOADER: static_text(_LOADER)} | _texts(loading, folders[0].chat, [], name=name, folders=folders)


def _texts(loading: Loading, chat: ChatFacts | None, packages: list[str], **values: object) -> dict[str, str]:
    version = importlib.metadata.version("onnxruntime-genai")
    values |= {"loading": loading, "chat": chat, "packages": [*packages, f'"onnxruntime-genai>={version}"']}
    texts = {README: render("chat/any_pc.md.jinja" if values["folders"] else "chat/README.md.jinja", **values)}
    if chat:
        texts |= {file: render(f"chat/{Path(file).name}.jinja", **values) for file in PROGRAMS.values()}
        texts[CSHARP_PROJECT] = csharp_project(loading, {"Microsoft.ML.OnnxRuntimeGenAI": version})
    return texts
