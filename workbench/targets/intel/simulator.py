"""Intel's compiler estimates the time of each partition with its cost model of the chip."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from workbench.targets.intel.properties import with_property
from workbench.targets.simulation import SimulatedPartition, Simulator, Span, shares_of

_ESTIMATE = re.compile(r"Estimated inference latency: ([\d.]+) us")
_UNITS = ("DMA", "DPU", "Shave")
_REPEATED = "DPU Variants"


class IntelSimulator(Simulator):
    def options(self, options: Mapping[str, str]) -> dict[str, str]:
        logging = {**options, **with_property(options, "NPU_COMPILE_LOG_LEVEL", "LOG_INFO")}
        return logging | with_property(logging, "NPU_COMPILATION_MODE_PARAMS", "enable-schedule-trace=true", add=True)

    def read(self, profile: Path) -> list[SimulatedPartition]:
        times = map(float, _ESTIMATE.findall(profile.read_text("utf-8", "replace")))
        found = [SimulatedPartition(time, time, time) for time in times]
        # Each partition's schedule replaces the one before.
        for schedule in profile.parent.glob(f"{profile.stem}.*.json") if found else ():
            found[-1] = replace(found[-1], shares=shares_of(_spans(schedule)))
        return found


def _spans(schedule: Path) -> list[Span]:
    try:
        events = json.loads(schedule.read_text("utf-8", "replace"))["traceEvents"]
    except ValueError:  # it writes a node's name without escaping it
        return []
    repeated = {each["tid"] for each in events if each["ph"] == "M" and each["args"].get("name") == _REPEATED}
    return [
        Span(each["name"].partition("?")[0], each["ts"], each["dur"])
        for each in events
        if each.get("cat") in _UNITS and each["tid"] not in repeated
    ]
