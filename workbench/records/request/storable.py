"""What a request may hold once it is in a file, which may be a colleague's."""

from collections.abc import Mapping
from typing import Any

from workbench.records.request.request import OPTIONS, Request
from workbench.targets.option_effects import loads_code, writes_files

NOT_STORED = [option.name for option in OPTIONS.values() if not option.in_recipe]
_TABLES = ("options", "session_options")


def storable(request: Request) -> Request:
    """Without what names a program, loads code, writes files or replaces an output."""
    return Request.from_flat(storable_values(request.flat()))


def storable_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """`storable` for options by their flat names."""
    kept = {name: value for name, value in values.items() if name not in NOT_STORED}
    for name in _TABLES:
        if isinstance(kept.get(name), dict):
            kept[name] = {key: value for key, value in kept[name].items() if _is_storable(key, str(value))}
    return kept


def unstorable_keys(request: Request) -> list[str]:
    """The provider and session options that `storable` leaves out."""
    return [key for name in _TABLES for key, value in request.get(name).items() if not _is_storable(key, value)]


def _is_storable(key: str, value: str) -> bool:
    return not (loads_code(key) or writes_files(key, value))
