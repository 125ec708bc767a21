"""Load the libraries that an opened model needs, off the UI thread."""

import functools
import importlib

_MODULES = (
    "workbench.ui.main_view",
    "workbench.jobs.describe",
    "workbench.plans.model.one_shape",
    "workbench.graph.steps.run",
    "workbench.ui.result.page",
)


@functools.cache
def load_libraries() -> None:
    """Call it before the UI thread needs them, which would otherwise wait for the importing thread."""
    for module in _MODULES:
        importlib.import_module(module)
    from workbench.targets.shortfall import installed_versions

    installed_versions()  # the Result page asks, and the first answer reads files
