"""OpenVINO's own properties, which the provider takes as JSON in its option `load_config`."""

import json
from collections.abc import Mapping
from typing import Any

from workbench.base.errors import WorkbenchError

DEVICE = "device_type"


def with_property(options: Mapping[str, str], name: str, value: str, *, add: bool = False) -> dict[str, str]:
    """`load_config`, with one more property for the chosen device. With `add`, the value joins the user's own."""
    properties = read_properties(options)
    own = properties.setdefault(options[DEVICE].split(":")[0].split(".")[0], {})
    own[name] = f"{own[name]} {value}" if add and name in own else value
    return {"load_config": json.dumps(properties)}


def with_defaults(options: Mapping[str, str], device: str, defaults: Mapping[str, str]) -> dict[str, str]:
    """`load_config`, with those properties of the device that the user has not set."""
    properties = read_properties(options)
    properties[device] = {**defaults, **properties.get(device, {})}
    return {"load_config": json.dumps(properties)}


def read_properties(options: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    try:
        properties = json.loads(options.get("load_config") or "{}")
    except (ValueError, RecursionError):
        properties = None
    if not (isinstance(properties, dict) and all(isinstance(each, dict) for each in properties.values())):
        raise WorkbenchError(
            "The provider option load_config is not JSON with an object for each device.",
            'Give the text itself, as in {"NPU": {"PERFORMANCE_HINT": "LATENCY"}}, and mind your shell\'s quoting.',
        )
    return properties
