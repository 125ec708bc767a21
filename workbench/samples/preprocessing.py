"""Read the `preprocessor_config.json` that applies to a model."""

from typing import TypeVar

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.steps.preprocessor import FILE_NAME
from workbench.samples.interface import ModelInterface

Config = TypeVar("Config", bound=msgspec.Struct)


def read_preprocessing(interface: ModelInterface, kind: type[Config]) -> Config | None:
    if (path := interface.find_preprocessor(FILE_NAME)) is None:
        return None
    try:
        return msgspec.convert(read_config(path.parent, path.name.lower()), kind)
    except msgspec.ValidationError as error:
        raise WorkbenchError(
            f"{path.name} cannot be used: {error}.", "Repair it, or name another with --preprocessor."
        ) from error
