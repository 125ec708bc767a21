"""The two tools that turn PyTorch weights into ONNX."""

import sys
from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.settings import home
from workbench.targets.environments import find_environment

GENAI_TASKS = {"genai-int4": "int4", "genai-fp32": "fp32"}
"""The model builder's precisions, as values of --task."""

_TORCH = "torch==2.13.0"


@dataclass(frozen=True)
class Exporter:
    name: str
    folder_name: str
    requirements: tuple[str, ...]
    newest_python: tuple[int, int] | None = None

    @property
    def suits_this_python(self) -> bool:
        return self.newest_python is None or sys.version_info[:2] <= self.newest_python

    def require_suitable_python(self) -> None:
        if not self.suits_this_python:
            newest = ".".join(map(str, self.newest_python or ()))
            raise WorkbenchError(
                f"{self.name} needs Python {newest} or older, and this is Python {sys.version.split()[0]}.",
                f"Run NPU Workbench with Python {newest}, as its installer does, or look for a copy in ONNX.",
            )

    @property
    def folder(self) -> Path:
        return home() / "exporters" / self.folder_name

    @property
    def is_installed(self) -> bool:
        return find_environment(self.folder, " ".join(self.requirements)) is not None

    @property
    def bytes(self) -> int:
        """On disk, roughly. PyTorch's build for Linux brings NVIDIA's libraries, unless pip is set to find another."""
        return 7 * 2**30 if sys.platform == "linux" else 3 * 2**29


# Optimum works only with releases of transformers and onnx that are too old for the builder.
_OPTIMUM_PACKAGES = (
    "optimum-onnx==0.1.0",
    "transformers==4.55.4",
    "onnx==1.18.0",
    "onnxruntime",
    "onnxscript",
    "pillow",
)
OPTIMUM = Exporter(
    "Optimum",
    "optimum",
    (_TORCH, *_OPTIMUM_PACKAGES),
    newest_python=(3, 13),  # onnx 1.18 has no later wheel, and Optimum 2.1 fails on 3.14 with Whisper, T5 and GPT-2
)
# Apart, since timm brings torchvision. Where pip finds another build of that than of PyTorch, no model exports at all.
OPTIMUM_WITH_TIMM = Exporter(
    "Optimum with timm",
    "optimum-timm",
    ("torch==2.14.1", "torchvision==0.29.1", "timm", *_OPTIMUM_PACKAGES),
    OPTIMUM.newest_python,
)
BUILDER = Exporter(
    "the GenAI model builder",
    "genai-builder",
    (_TORCH, "onnxruntime-genai>=0.18,<0.19", "transformers>=5,<6", "onnx", "onnx-ir"),
)
EXPORTERS = (OPTIMUM, OPTIMUM_WITH_TIMM, BUILDER)

_TIMM_BACKBONES = ("detr", "table-transformer")
"""Of the model types that this release of Optimum exports."""


def exporter_for(task: str, model_type: str | None) -> Exporter:
    if task in GENAI_TASKS:
        return BUILDER
    return OPTIMUM_WITH_TIMM if model_type in _TIMM_BACKBONES else OPTIMUM


def export_command(task: str, source: Path, output: Path, scratch: Path) -> tuple[str, tuple[str, ...]]:
    """A module and its arguments. Neither tool is allowed a repository's own code."""
    if precision := GENAI_TASKS.get(task):
        places = ("-i", str(source), "-o", str(output), "-c", str(scratch))
        options = ("--extra_options", "hf_token=false", "hf_remote=false")
        return "onnxruntime_genai.models.builder", (*places, "-p", precision, "-e", "cpu", *options)
    arguments = ("export", "onnx", "-m", str(source), f"--task={task}", "--library-name", "transformers", str(output))
    return "optimum.commands.optimum_cli", arguments
