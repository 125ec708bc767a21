"""Compare the versions of runtimes, plugins and SDKs."""

import re
from collections.abc import Iterable, Mapping


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]{1,18}", version)))


def release(version: str) -> str:
    """The first two numbers: v2.48.40.2607 gives 2.48."""
    return ".".join(map(str, numbers(version)[:2]))


def is_older(version: str, other: str) -> bool:
    return numbers(version) < numbers(other)


def highest(tables: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The highest version of each part."""
    found: dict[str, str] = {}
    for table in tables:
        found |= {name: max(version, found.get(name, version), key=numbers) for name, version in table.items()}
    return found
