"""The files of an Optimum export, told apart by the names that Optimum gives them. No model is opened."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.genai.config.parts import list_parts
from workbench.genai.config.sections import DECODER
from workbench.graph.model.finding import find_sources, is_genai_folder

_PART = re.compile(r"(encoder_model|decoder_with_past_model|decoder_model_merged|decoder_model|model)(.*)\.onnx")
_WITH_PAST = 'Export it with Optimum, with a task that ends in "-with-past".'


@dataclass(frozen=True)
class Export:
    encoder: Path | None
    first_pass: Path
    """The decoder that computes the cross-attention keys and values. Without an encoder, the decoder itself."""
    decoder: Path
    """The decoder that takes a past. A merged one is both."""

    @property
    def folder(self) -> Path:
        return self.decoder.parent

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, (self.encoder, self.first_pass, self.decoder))))


def is_encoder_decoder(folder: Path) -> bool:
    """Whether the folder holds an encoder and the decoders that `--pipeline` needs with it."""
    try:
        return os.path.isdir(folder) and find_export(folder).encoder is not None
    except WorkbenchError:
        return False


def find_pipelines(path: Path) -> list[Path]:
    """What `--pipeline` takes a path for: an export's folder in place of its several models."""
    found = find_sources(path)
    if not path.is_dir():
        return found
    return list(dict.fromkeys(_home(each) if _PART.fullmatch(each.name.lower()) else each for each in found))


def _home(model: Path) -> Path:
    """On the Hub, the models are in a subfolder."""
    return model.parent.parent if model.parent.name.lower() == "onnx" else model.parent


def find_export(source: Path) -> Export:
    """For a folder, or for one of its models, which also chooses the variant, such as `_fp16`."""
    if is_genai_folder(source):
        decoders = [absolute(part.path) for part in list_parts(source) if part.section == DECODER]
        if not decoders:
            raise WorkbenchError(f"{source.name} has no decoder in one file.", "Compile it without --pipeline.")
        return Export(None, decoders[0], decoders[0])
    match = _PART.fullmatch(source.name.lower())
    if os.path.isdir(source):
        homes = [source, *(entry for entry in source.glob("*") if entry.name.lower() == "onnx")]
        variants = next(filter(None, map(_variants, homes)), {})
        if not variants:
            models = [path for path in source.glob("*") if path.suffix.lower() == ".onnx"]
            if len(models) == 1:
                return Export(None, models[0], models[0])
            raise WorkbenchError(f"{shown(source)} holds no encoder_model.onnx and no model.onnx.", _WITH_PAST)
        # The shortest ending is the plain export's.
        parts = variants[min(variants, key=lambda ending: (len(ending), ending))]
    elif match and match[1] != "model":
        parts = _variants(source.parent).get(match[2], {})
    else:
        return Export(None, source, source)
    return _choose(parts, source)


def _variants(folder: Path) -> dict[str, dict[str, Path]]:
    found: dict[str, dict[str, Path]] = {}
    for path in folder.glob("*"):
        if match := _PART.fullmatch(path.name.lower()):
            found.setdefault(match[2], {})[match[1]] = path
    return found


def _choose(parts: dict[str, Path], source: Path) -> Export:
    encoder, merged = parts.get("encoder_model"), parts.get("decoder_model_merged")
    decoder = parts.get("decoder_with_past_model") or merged
    if encoder is None:
        decoder = parts.get("model") or merged or decoder
    first_pass = (parts.get("decoder_model") or merged) if encoder else decoder
    if decoder is None or first_pass is None:
        missing = "decoder_model.onnx" if decoder else "decoder_with_past_model.onnx"
        raise WorkbenchError(f"{shown(source)} comes without {missing} or decoder_model_merged.onnx.", _WITH_PAST)
    return Export(encoder, first_pass, decoder)
