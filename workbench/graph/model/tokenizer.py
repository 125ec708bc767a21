"""The Hugging Face `tokenizer.json` beside a model."""

from pathlib import Path

from tokenizers import CompiledTokenizer, Padding, Tokenizer

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.input_log import log_input
from workbench.graph.model.sidecar_configs import find_config

TOKENIZER = "tokenizer.json"


def load_tokenizer(folder: Path | None) -> CompiledTokenizer:
    """Without the padding and truncation that its file may ask for."""
    return read_tokenizer(require_tokenizer(find_config(folder, TOKENIZER)))[0]


def require_tokenizer(path: Path | None) -> Path:
    if path is None:
        raise WorkbenchError(
            f"Text needs the model's {TOKENIZER}, and there is none beside it.",
            "Copy it there, or name it with --preprocessor.",
        )
    return path


def read_tokenizer(path: Path) -> tuple[CompiledTokenizer, Padding | None]:
    log_input(path)
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        padding = tokenizer.padding
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile(), padding
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except ValueError as error:
        raise WorkbenchError(
            f"{path.name} is not a tokenizer that can be used: {error}.",
            f"Download the model's {TOKENIZER} again, or name another with --preprocessor.",
        ) from error
