"""Say why this machine's runtime cannot load an output."""

import contextlib
import functools
import importlib.metadata
from collections.abc import Mapping

from workbench.base.errors import WorkbenchError
from workbench.targets.registry import BACKENDS
from workbench.targets.versions import is_older, release


@functools.cache
def installed_versions() -> dict[str, str]:
    """Those of the app's own Python, found without loading them."""
    found = {"onnxruntime": importlib.metadata.version("onnxruntime")}
    for backend in BACKENDS.values():
        if backend.sdk and backend.package:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                plugin = release(importlib.metadata.version(backend.package))
                found.update(
                    (backend.sdk.name, sdk) for sdk, each in backend.sdk.releases.items() if release(each) == plugin
                )
    return found


def bundled_versions() -> list[str]:
    """Those of the runtime and the plugins that come with the app. Another release may compile differently."""
    plugins = [each.package for each in BACKENDS.values() if each.bundled and each.package]
    return [importlib.metadata.version(name) for name in ("onnxruntime", *plugins, "onnxruntime-genai")]


def shortfall(requires: Mapping[str, str], present: Mapping[str, str]) -> WorkbenchError | None:
    """Only the runtime and the SDKs are compared, since a plugin's version follows its SDK's."""

    def is_too_old(name: str) -> bool:
        return name in requires and name in present and is_older(present[name], requires[name])

    def error(name: str, title: str, advice: str) -> WorkbenchError:
        has = release(present[name])
        return WorkbenchError(
            f"It needs {title} {requires[name]} or later, and this machine has {has}, which cannot load it.", advice
        )

    for backend in BACKENDS.values():
        sdk = backend.sdk
        if sdk and is_too_old(sdk.name):
            has = release(present[sdk.name])
            otherwise = f", or compile it again with --{sdk.name} {has}" if has in sdk.releases else ""
            return error(sdk.name, sdk.title, f"Upgrade {backend.package}{otherwise}.")
    return error("onnxruntime", "ONNX Runtime", "Upgrade onnxruntime.") if is_too_old("onnxruntime") else None


def shortfall_of(provider: str, version: str | None) -> WorkbenchError | None:
    """For a compiled model that has no report. `version` is that of the SDK that made it."""
    sdk = BACKENDS[provider].sdk if provider in BACKENDS else None
    return shortfall({sdk.name: release(version)}, installed_versions()) if sdk and version else None
