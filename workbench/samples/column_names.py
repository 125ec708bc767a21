"""The usual names of a table's columns."""

import re
from collections.abc import Sequence

FIRST = re.compile(r"(text|sentence|sent|question|s)[1a]|query|question|premise|anchor")
TEXT = re.compile(r"text|sentence|review|comment|content|input|prompt|message|utterance|tweet")
SECOND = re.compile(
    r"(text|sentence|sent|question|s)([2b]|pair)|passage|doc(ument)?|context|answer|hypothesis|positive"
)
LABEL = re.compile(r"(gold|true)?labels?|class|category|target|sentiment|intent")
SCORE = re.compile(r"(similarity|relevance|gold)?score|similarity|relevance|rating")

_SHORT_NAME = re.compile(r"[\w#/()-]+( [\w#/()-]+){0,2}")


def name_key(name: str) -> str:
    """The form that the patterns match."""
    return re.sub(r"[\W_]+", "", name).casefold()


def names_text_and_truth(cells: Sequence[str]) -> bool:
    """Whether the cells are surely a header, as "Review Text" and "Label" are."""
    names = [cell.strip().strip('"') for cell in cells]
    if not all(_SHORT_NAME.fullmatch(name) for name in names if name):
        return False
    words = [name_key(word) for name in names for word in (name, *re.split("[ _]", name))]
    has_text = any(pattern.fullmatch(word) for word in words for pattern in (FIRST, TEXT, SECOND))
    has_truth = any(pattern.fullmatch(word) for word in words for pattern in (LABEL, SCORE))
    return len(names) > 1 and has_text and has_truth
