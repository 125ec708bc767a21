"""Asking ONNX Runtime GenAI about a config, and generating with it. `text` is the config to load a folder with."""

from dataclasses import dataclass
from pathlib import Path

from workbench.worker.messages.task import Task

Message = dict[str, str]
"""A `role` and its `content`, as chat templates take them."""


@dataclass(frozen=True)
class GenAIPlugin:
    """A provider that is not installed with the app. GenAI has a runtime of its own, which must be told of it."""

    provider: str
    module: str | None
    library: str | None


@dataclass(frozen=True)
class GenAIBuild:
    version: str
    providers: list[str]


@dataclass(frozen=True)
class DescribeGenAI(Task[GenAIBuild]):
    handler = "genai.describe"


@dataclass(frozen=True)
class FindRefusal(Task[str | None]):
    """The runtime's objection to a config. No model or library that it names is loaded."""

    handler = "genai.refusal"
    text: str


@dataclass(frozen=True)
class KnowsModelType(Task[bool]):
    """`text` gives the type and names no file, so that loading it always fails, one way or another."""

    handler = "genai.knows_model_type"
    text: str


@dataclass(frozen=True)
class GenerateTwice(Task[None]):
    """After loading and after each run it asks, with the tokens made, so that the parent can read the memory."""

    handler = "genai.generate_runs"
    folder: Path
    text: str
    prompt: list[int]
    max_length: int
    tokens: int


@dataclass(frozen=True)
class LoadFolder(Task[None]):
    """The model stays loaded, for an `Answer`."""

    handler = "generation.load"
    folder: Path
    text: str
    plugin: GenAIPlugin | None = None


@dataclass(frozen=True)
class Token:
    text: str
    seconds: float
    """Since the prompt was given to the loaded model."""


@dataclass(frozen=True)
class TrialStep:
    """The step that begins. The counts are over all of the task's prompts."""

    prompt: str
    done: int
    total: int


@dataclass(frozen=True)
class Turn:
    prompt_tokens: int
    padded_tokens: int
    drops_system: bool
    new_tokens: int = 0
    model_ended: bool = False


@dataclass(frozen=True)
class Answer(Task[Turn]):
    """Tells each `Token` as it is made, and none if the messages fill the context. The model stays loaded."""

    handler = "generation.answer"
    folder: Path
    text: str
    messages: list[Message]
    chat: bool
    window: int
    pad_token: int | None
    """Where the runtime takes it for the end of a prompt."""
    context: int
    max_tokens: int
    plugin: GenAIPlugin | None = None


@dataclass(frozen=True)
class RecordedPrompt:
    """A prompt, and the tokens with which the original model continued it."""

    prompt: list[int]
    max_length: int
    tokens: list[int]


@dataclass(frozen=True)
class RecordTrials(Task[dict[str, RecordedPrompt]]):
    """Answer a prompt shorter than the window and one longer, and save the logits. Tells what it is doing."""

    handler = "generation.record"
    folder: Path
    text: str
    chat: bool
    window: int
    context: int
    steps: int
    logits: Path


@dataclass(frozen=True)
class ReplayTrials(Task[None]):
    """Feed the recorded tokens (teacher forcing), so that every step stays comparable."""

    handler = "generation.replay"
    folder: Path
    text: str
    trials: dict[str, RecordedPrompt]
    logits: Path
    plugin: GenAIPlugin | None = None
