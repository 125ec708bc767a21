"""A job's way of reading samples, changed by the options of a later command."""

import os
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from workbench.base.errors import UsageError
from workbench.base.files import absolute, shown
from workbench.records.request.option import Options
from workbench.records.request.samples import SampleSettings

Group = TypeVar("Group", bound=Options)


def sample_settings(data: SampleSettings, values: Mapping[str, Any]) -> SampleSettings:
    if values.get("samples") and shown(absolute(values["samples"])) != data.samples:
        data = msgspec.structs.replace(data, columns=None, label_column=None)  # they were another table's
    return options_from(msgspec.to_builtins(data) | dict(values), SampleSettings)


def options_from(values: Mapping[str, Any], group: type[Group]) -> Group:
    plain = {key: os.fspath(each) if isinstance(each, os.PathLike) else each for key, each in values.items()}
    try:
        return msgspec.convert(plain, group)
    except msgspec.ValidationError as error:
        raise UsageError(f"A setting is not valid: {error}.", "Correct it and try again.") from error
