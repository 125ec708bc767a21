"""What the installed exporters support, read from their source. Importing either one would take PyTorch."""

import ast
import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path

_BUILDER = "onnxruntime_genai/models/builder.py"
_OPTIMUM = "optimum/exporters/onnx/model_configs.py"
_REGISTER = "register_tasks_manager_onnx"


def builder_classes(environment: Path | None) -> frozenset[str] | None:
    """None if it cannot be told. The app has the same release of the package, until the builder has an environment."""
    own = importlib.util.find_spec("onnxruntime_genai")
    path = _find(environment, _BUILDER)
    if path is None and own and own.origin:
        path = Path(own.origin).parents[1] / _BUILDER
    return frozenset(_compared_with_architecture(_parse(path))) or None


def optimum_tasks(environment: Path | None) -> dict[str, list[str]] | None:
    """The tasks for each `model_type` of transformers. None if it cannot be told."""
    tree = _parse(_find(environment, _OPTIMUM))
    lists: dict[str, list[str]] = {}
    tasks: dict[str, list[str]] = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            lists[statement.targets[0].id] = _strings(statement.value, lists)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == _REGISTER:
            library = [name for each in call.keywords for name in _strings(each.value, lists)]
            names = [name for each in call.args for name in _strings(each, lists)]
            if names and library in ([], ["transformers"]):
                tasks.setdefault(names[0], []).extend(names[1:])
    return tasks or None


def _find(environment: Path | None, module: str) -> Path | None:
    if environment is None:
        return None
    places = (f"Lib/site-packages/{module}", f"lib/python*/site-packages/{module}")
    return next((path for place in places for path in environment.glob(place)), None)


def _parse(path: Path | None) -> ast.Module:
    try:
        return _parse_text(path.read_bytes() if path else b"")
    except (OSError, SyntaxError, ValueError):
        return _parse_text(b"")


@functools.lru_cache(4)
def _parse_text(source: bytes) -> ast.Module:
    return ast.parse(source)


def _compared_with_architecture(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and "architectures" in ast.unparse(node.left):
            for other in node.comparators:
                yield from _strings(other, {})


def _strings(node: ast.expr, lists: dict[str, list[str]]) -> list[str]:
    """Those that an expression spells out. `lists` are the variables that it may name."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [node.value]
    if isinstance(node, ast.Name):
        return lists.get(node.id, [])
    if isinstance(node, ast.Starred):
        return _strings(node.value, lists)
    if isinstance(node, ast.BinOp):
        return _strings(node.left, lists) + _strings(node.right, lists)
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [text for each in node.elts for text in _strings(each, lists)]
    return []
