"""Write values as literals of Python, C#, C++ and Markdown, so that a model's names stay text in each.

The programs' literals are pure ASCII: compilers guess a source file's encoding, and not alike.
"""

import json
import re
from collections.abc import Mapping, Sequence

_PLAIN_IN_CPP = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\?')  # "??" starts a trigraph
_MARKUP = re.compile(r"([\\`*_\[\]<>|&~#!])")


def python(value: object) -> str:
    if isinstance(value, str):
        text = ascii(value)
        return f'"{text[1:-1]}"' if '"' not in text else text
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{python(key)}: {python(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence):
        return f"[{', '.join(map(python, value))}]"
    return repr(_number(value)) if value is not None else "None"


def csharp(value: object) -> str:
    """A list or a dictionary is an initializer, whose type the declaration gives."""
    if isinstance(value, str):
        return json.dumps(value)  # JSON's escapes are all C#'s too
    if isinstance(value, Mapping):
        return "new() { " + "".join(f"[{csharp(key)}] = {csharp(item)}, " for key, item in value.items()) + "}"
    if isinstance(value, Sequence):
        return f"[{', '.join(map(csharp, value))}]"
    return json.dumps(_number(value))


def cpp(value: object) -> str:
    """A string holds UTF-8. Its escapes are octal, since a hexadecimal one would swallow the digits after it."""
    if isinstance(value, str):
        encoded = value.encode(errors="surrogateescape")
        return '"' + "".join(chr(byte) if byte in _PLAIN_IN_CPP else f"\\{byte:03o}" for byte in encoded) + '"'
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, Sequence):
        return "{" + ", ".join(map(cpp, value)) + "}"
    return json.dumps(_number(value))


def markdown(value: object) -> str:
    return _MARKUP.sub(r"\\\1", _one_line(value))


def code_span(value: object) -> str:
    """Also safe in a table's cell."""
    text = _one_line(value).replace("|", r"\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def _one_line(value: object) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(value))


def _number(value: object) -> int | float:
    if not isinstance(value, int | float):
        raise TypeError(f"There is no literal for {type(value).__name__}.")
    return value
