"""The releases of QNN, and the plugin that brings each."""

from typing import Literal

from workbench.targets.backend import Sdk

OlderQnn = Literal["2.47", "2.48", "2.49", "2.50"]
"""Those that a job can choose in place of the installed one."""

QNN = Sdk(
    "qnn",
    "QNN",
    {"2.47": "2.3.0", "2.48": "2.4.0", "2.49": "2.5.0", "2.50": "2.6.0", "2.51": "2.7.0"},
)
FIRST_FOR_SEVERAL_CHIPS = "2.49"
