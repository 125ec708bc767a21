"""Remember the operator forms that a compiler got right. It is a cache: whatever cannot be read is checked again."""

import contextlib
import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.files import atomic_write
from workbench.base.settings import home
from workbench.stages.compile.unit import CompileUnit

_MOST_FORMS = 20_000


class _Stored(msgspec.Struct):
    format: Literal[1] = 1
    forms: list[str] = []


class PassedForms:
    def __init__(self, unit: CompileUnit, versions: Mapping[str, str], ran_on: str) -> None:
        compiler = [
            versions,
            ran_on,
            unit.choice.options_in_effect,
            unit.options.optimize,
            unit.options.session_options,
        ]
        digest = hashlib.sha256(msgspec.json.encode(compiler, order="deterministic")).hexdigest()[:16]
        self._path = home() / "passed-forms" / f"{unit.choice.target.id}-{digest}.json"
        self._forms: dict[str, None] = {}
        with contextlib.suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            self._forms = dict.fromkeys(msgspec.json.decode(self._path.read_bytes(), type=_Stored).forms)

    def __contains__(self, form: str) -> bool:
        return form in self._forms

    def add(self, forms: Sequence[str]) -> None:
        if forms:
            self._forms |= dict.fromkeys(forms)
            with contextlib.suppress(WorkbenchError), atomic_write(self._path) as file:
                file.write(msgspec.json.encode(_Stored(forms=list(self._forms)[-_MOST_FORMS:])))
