"""Read a model's id, or the address of its page or of one of its files."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from workbench.base.errors import UsageError

_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_ID = re.compile(rf"((?:{_NAME}/)?{_NAME})(?:@(\S+))?", re.ASCII)
_PAGE = re.compile(
    rf"({_NAME}(?:/{_NAME})??)(?:/(?:tree|blob|resolve|raw|commit)/(refs/\w+/[^/]+|[^/]+)(?:/(.+))?)?", re.ASCII
)
_ADVICE = "Give an id such as Xenova/all-MiniLM-L6-v2, or the address of a model's page."


@dataclass(frozen=True)
class Address:
    repository: str
    revision: str | None = None
    path: str | None = None


def parse_address(text: str) -> Address:
    text = text.strip().strip("\"'")
    has_host = "://" in text or text.partition("/")[0].lower() in _HOSTS
    if not has_host:
        found = _ID.fullmatch(text.rstrip("/"))
        if not found or ".." in found[1] or "--" in found[1]:
            raise UsageError(f'"{text}" is not the id of a model on Hugging Face.', _ADVICE)
        return Address(found[1], found[2])
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
    except ValueError as error:
        raise UsageError(f"{text} is not an address.", _ADVICE) from error
    if parts.hostname not in _HOSTS:
        raise UsageError(f"{text} is not an address on Hugging Face.", f"{_ADVICE} For a mirror, set HF_ENDPOINT.")
    found = _PAGE.fullmatch(unquote(parts.path).strip("/"))
    if not found or found[1].partition("/")[0] in ("datasets", "spaces", "collections", "models"):
        raise UsageError(f"{text} is not a model's page.", _ADVICE)
    return Address(parse_address(found[1]).repository, found[2], found[3])
