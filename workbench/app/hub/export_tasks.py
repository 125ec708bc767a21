"""Which exporter and which task suit a model."""

from pathlib import Path

from workbench.app.hub.exporters import BUILDER, GENAI_TASKS, OPTIMUM, Exporter, exporter_for
from workbench.app.hub.repository import Repository
from workbench.app.hub.support import builder_classes, optimum_tasks
from workbench.base.errors import WorkbenchError

EMBEDDING_TASK = "feature-extraction"

_WITH_PAST = "-with-past"
_SPEECH = "automatic-speech-recognition"
# How transformers names its classes. A repository's tag can be missing or wrong, so the class goes first.
_BY_ENDING = {
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForQuestionAnswering": "question-answering",
    "ForImageClassification": "image-classification",
    "ForObjectDetection": "object-detection",
    "ForSemanticSegmentation": "semantic-segmentation",
    "ForDepthEstimation": "depth-estimation",
    "ForAudioClassification": "audio-classification",
    "ForCTC": _SPEECH,
    "WhisperForConditionalGeneration": _SPEECH + _WITH_PAST,
    "ForConditionalGeneration": "text2text-generation" + _WITH_PAST,
    "ForMaskedLM": "fill-mask",
    "ForCausalLM": "text-generation" + _WITH_PAST,
    "LMHeadModel": "text-generation" + _WITH_PAST,
}
_EMBEDDING_TAGS = ("sentence-similarity", "feature-extraction", "image-feature-extraction")
_ANOTHER_COPY = "Look for a copy in ONNX, such as those of onnx-community."


def suitable_tasks(repository: Repository) -> list[str]:
    """The usual one first. There is always one, and `require_supported` says if it will not do."""
    likely = _likely_tasks(repository)
    supported = _optimums(repository)
    task = next((task for task in likely if supported is None or task in supported), None)
    # The builder lists Whisper too, but a pipeline is made from Optimum's encoder and decoder.
    if not _builder_takes(repository) or likely[0].startswith(_SPEECH):
        return [task or likely[0]]
    if task == likely[0] == EMBEDDING_TASK and not repository.has_own_code:
        return [task, *GENAI_TASKS]
    if _has_pooling(repository):  # as a chat model, it would be of no use
        return [EMBEDDING_TASK, *GENAI_TASKS]
    return list(GENAI_TASKS)


def require_supported(repository: Repository, task: str, *, is_asked_for: bool) -> None:
    """Raises only for what is certain. A task that the user asks for may be one of Optimum's synonyms."""
    if task in GENAI_TASKS:
        if repository.architecture and not _builder_takes(repository):
            raise WorkbenchError(
                f"{repository.id} is a {repository.architecture}, which {BUILDER.name} does not support.",
                "Leave --task out, or look for a copy in ONNX.",
            )
        return
    supported = _optimums(repository)
    if supported == []:
        advice = _ANOTHER_COPY
        if repository.has_own_code:
            advice = f"It needs its own Python code, which NPU Workbench never runs. {advice}"
        elif _builder_takes(repository) and not _has_pooling(repository):
            advice = "Export it with --task genai-int4."
        raise WorkbenchError(
            f"{repository.id} has the model type {repository.model_type}, which {OPTIMUM.name} does not support.",
            advice,
        )
    if supported and task not in supported and not is_asked_for:
        raise WorkbenchError(
            f"{OPTIMUM.name} does not export {repository.model_type} for {task}.",
            f"Choose with --task: {', '.join(supported)}.",
        )


def _likely_tasks(repository: Repository) -> list[str]:
    if repository.task in _EMBEDDING_TAGS or _has_pooling(repository):
        return [EMBEDDING_TASK]
    architecture = repository.architecture or ""
    tasks = [task for ending, task in _BY_ENDING.items() if architecture.endswith(ending)][:1]
    tasks += [task.removesuffix(_WITH_PAST) for task in tasks]
    if repository.task:
        tasks += [repository.task, repository.task + _WITH_PAST]
    return tasks or [EMBEDDING_TASK]


def _has_pooling(repository: Repository) -> bool:
    return any(path.endswith("_Pooling/config.json") for path in repository.files)


def _builder_takes(repository: Repository) -> bool:
    architecture, classes = repository.architecture or "", builder_classes(_environment(BUILDER))
    return architecture.endswith("ForCausalLM") if classes is None else architecture in classes


def _optimums(repository: Repository) -> list[str] | None:
    """Its tasks for this model. None until it is installed."""
    tasks = optimum_tasks(_environment(exporter_for(EMBEDDING_TASK, repository.model_type)))
    if tasks is None or repository.model_type is None:
        return None
    return tasks.get(repository.model_type, [])


def _environment(exporter: Exporter) -> Path | None:
    return exporter.folder if exporter.is_installed else None
