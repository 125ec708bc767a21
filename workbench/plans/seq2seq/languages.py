"""A generation config may name its language in English, and the tokens go by code."""

import json
from importlib import resources


def language_token(language: str) -> str:
    """`<|de|>`, for "de", "German" or that token itself."""
    name = language.strip().lower().removeprefix("<|").removesuffix("|>")
    codes = json.loads((resources.files("workbench.resources") / "languages.json").read_text(encoding="utf-8"))
    return f"<|{codes.get(name, name)}|>"
