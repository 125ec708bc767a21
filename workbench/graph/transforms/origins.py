"""Remember which of the user's nodes a rewritten node stands for."""

from collections.abc import Iterable

import onnx_ir as ir

_ORIGIN = "workbench.origin"


def origin_of(node: ir.Node) -> str:
    return str(node.meta.get(_ORIGIN, node.name))


def mark_origin(replacements: Iterable[ir.Node], original: ir.Node) -> None:
    for node in replacements:
        set_origin(node, origin_of(original))


def set_origin(node: ir.Node, user_name: str) -> None:
    node.meta[_ORIGIN] = user_name
