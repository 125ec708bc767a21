"""Intel's compiler estimates the time of each partition with its cost model of the chip."""

import re
from collections.abc import Mapping

from workbench.targets.intel.properties import with_property
from workbench.targets.simulation import SimulatedPartition, Simulator

_ESTIMATE = re.compile(r"Estimated inference latency: ([\d.]+) us")


class IntelSimulator(Simulator):
    def options(self, options: Mapping[str, str]) -> dict[str, str]:
        return {**options, **with_property(options, "NPU_COMPILE_LOG_LEVEL", "LOG_INFO")}

    def read(self, profile: str) -> list[SimulatedPartition]:
        return [SimulatedPartition(time, time, time) for time in map(float, _ESTIMATE.findall(profile))]
