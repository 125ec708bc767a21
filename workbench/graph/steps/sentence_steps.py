"""The steps that do what a sentence-transformers model's modules do."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sentence_modules import (
    MODULE_CONFIG,
    MODULE_WEIGHTS,
    MODULES,
    Module,
    NotReproduced,
    modules_after_transformer,
)
from workbench.graph.model.sentence_text import read_library_config, read_sentence_text, typed
from workbench.graph.model.sidecar_configs import find_config, read_config
from workbench.graph.steps.syntax import format_spec

EMBEDDING = "sentence_embedding"

# Older releases save a switch for each mode, and join the results in this order.
_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_MODES = {
    "cls": "first",
    "max": "max",
    "mean": "mean",
    "mean_sqrt_len_tokens": "mean-sqrt-len",
    "weightedmean": "weighted-mean",
    "lasttoken": "last",
}
_OWN_STEPS = {"first": "first-token", "mean": "mean-pool", "last": "last-token"}
_ACTIVATIONS = {
    "Identity": "none",
    "Tanh": "tanh",
    "ReLU": "relu",
    "GELU": "gelu",
    "Sigmoid": "sigmoid",
    "SiLU": "silu",
}
_POOLING_KEYS = {*_SWITCHES, "pooling_mode", "include_prompt", "embedding_dimension", "word_embedding_dimension"}
_FEATURE_KEYS = ("module_input_name", "module_output_name")
_DENSE_KEYS = {*_FEATURE_KEYS, "in_features", "out_features", "bias", "activation_function", "use_residual"}


class SentenceSteps(Struct, frozen=True):
    specs: tuple[str, ...]
    """The pooling comes first."""
    includes_prompt: bool
    truncate_to: int | None
    """The library cuts the embedding to this size last of all, outside its modules."""


class _Pooling(Struct, frozen=True):
    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True


class _Dense(Struct, frozen=True):
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False


def sentence_steps(folder: Path | None) -> SentenceSteps | None:
    """None unless the model is a sentence-transformers embedder. Raises WorkbenchError for what cannot be a step."""
    found = modules_after_transformer(folder)
    if found is None:
        return None
    top, modules = found
    modules = [module for module in modules if module.kind != "Dropout"]  # it acts only in training
    for module in modules:
        if module.kind != "Pooling" and module.kind not in _AFTER_POOLING:
            raise NotReproduced(f"{MODULES} has the module {module.kind[:80]}")
    kinds = [module.kind for module in modules]
    if kinds[:1] != ["Pooling"] or kinds.count("Pooling") > 1:
        raise NotReproduced(f"{MODULES} has the sequence {', '.join(['Transformer', *kinds[:10]])}")
    pooling, includes_prompt = _pooling(top, modules[0], folder)
    others = (_AFTER_POOLING[module.kind](top, module) for module in modules[1:])
    return SentenceSteps((pooling, *others), includes_prompt, read_library_config(folder).truncate_dim)


def _pooling(top: Path, module: Module, folder: Path | None) -> tuple[str, bool]:
    config = _config(top, module, _POOLING_KEYS)
    pooling = typed(config, _Pooling, f"{module.path}/{MODULE_CONFIG}")
    named = pooling.pooling_mode or [mode for key, mode in _SWITCHES.items() if config.get(key)] or "mean"
    names = [named] if isinstance(named, str) else named
    for name in names:
        if name not in _MODES:
            raise NotReproduced(f"The module {module.path} has the pooling mode {name[:80]}")
    modes = [_MODES[name] for name in names]
    values = {"modes": "/".join(modes)}
    text = read_sentence_text(folder)
    if not pooling.include_prompt and text and text.default_prompt_name:
        values["skip-prompt"] = text.default_prompt_name
    elif len(modes) == 1 and modes[0] in _OWN_STEPS:
        return _OWN_STEPS[modes[0]], pooling.include_prompt
    return format_spec("pool", values), pooling.include_prompt


def _dense(top: Path, module: Module) -> str:
    dense = typed(_config(top, module, _DENSE_KEYS), _Dense, f"{module.path}/{MODULE_CONFIG}")
    function = dense.activation_function
    activation = _ACTIVATIONS.get(function.rpartition(".")[2]) if function.startswith("torch.nn.") else None
    if activation is None:
        raise NotReproduced(f"The module {module.path} has the activation {function[:80]}")
    values = {"weights": _weights(top, module)}
    if activation != "none":
        values["activation"] = activation
    if dense.use_residual:
        values["residual"] = "yes"
    return format_spec("dense", values)


def _layer_norm(top: Path, module: Module) -> str:
    _config(top, module, {"dimension"})
    return format_spec("layer-norm", {"weights": _weights(top, module)})


def _normalize(top: Path, module: Module) -> str:
    if module.has_own_folder and find_config(top / module.path, MODULE_CONFIG):  # older releases save none
        _config(top, module, set(_FEATURE_KEYS))
    return "l2-normalize"


_AFTER_POOLING: dict[str, Callable[[Path, Module], str]] = {
    "Dense": _dense,
    "LayerNorm": _layer_norm,
    "Normalize": _normalize,
}


def _config(top: Path, module: Module, known: set[str]) -> dict[str, Any]:
    if not (module.has_own_folder and find_config(top / module.path, MODULE_CONFIG)):
        raise WorkbenchError(
            f"{MODULES} has the module {module.kind}, and {module.path[:80]}/{MODULE_CONFIG} is not beside it.",
            "Copy the module's folder from the model's repository.",
        )
    config = read_config(top / module.path, MODULE_CONFIG)
    for key, value in config.items():
        is_on_another_feature = key in _FEATURE_KEYS and value not in (None, EMBEDDING)
        if is_on_another_feature or (key not in known and value):
            raise NotReproduced(f"The module {module.path} sets {key[:80]} to {str(value)[:80]}")
    return config


def _weights(top: Path, module: Module) -> str:
    path = f"{module.path}/{MODULE_WEIGHTS}"
    if not find_config(top / module.path, MODULE_WEIGHTS):
        raise WorkbenchError(
            f"The module {module.path} has no {MODULE_WEIGHTS}, and pickled weights are never loaded.",
            "Save the model again with a current release of sentence-transformers.",
        )
    return path
