"""Qualcomm's compiler simulates its cycles for one chip, which stands in for the laptops'."""

import csv
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from workbench.targets.qualcomm.schedules import read_schedules
from workbench.targets.simulation import SimulatedPartition, Simulator, shares_of

_STAND_IN_CHIP = "52"
_TIME = "Simulated (Accelerator exec time us{})"
_MISSING = "Missing Ops (Number of Ops with no Costs associated)"
_TRAFFIC = ("Input Fill", "Intermediate Fill", "Intermediate Spill", "Output Spill")
_UNCOSTED = re.compile(r"(.+?)\d* : OpId_")

Rows = tuple[tuple[str, int], ...]


class QnnSimulator(Simulator):
    stand_in = True

    def why_not_here(self) -> str:
        if sys.platform != "win32":
            return ""
        return "Qualcomm's compiler simulates no time on Windows. Compile on Linux, or measure it on a Snapdragon."

    def options(self, options: Mapping[str, str]) -> dict[str, str]:
        kept = {key: value for key, value in options.items() if key != "htp_arch"}
        return kept | {"soc_model": _STAND_IN_CHIP, "profiling_level": "optrace"}

    def read(self, profile: Path) -> list[SimulatedPartition]:
        blocks: list[Rows] = []
        for row in csv.reader(profile.read_text("utf-8", "replace").splitlines()):
            if row[1:2] == ["FINALIZE"]:
                blocks.append(())
            if blocks and len(row) > 6 and row[2].isdigit():
                blocks[-1] += ((row[6], int(row[2])),)
        # After each partition the earlier ones are written again. Their compile times tell equal partitions apart.
        found = [_partition(block) for block in dict.fromkeys(blocks) if _TIME.format("") in dict(block)]
        schedules = read_schedules(profile)
        if len(schedules) != len(found):
            return found
        return [replace(each, shares=shares_of(spans)) for each, spans in zip(found, schedules, strict=True)]


def _partition(rows: Rows) -> SimulatedPartition:
    def total(*names: str) -> int:
        return sum(value for name, value in rows if name in names)

    return SimulatedPartition(
        total(_TIME.format("")),
        total(_TIME.format(" (lower estimate)")),
        total(_TIME.format(" (upper estimate)")),
        total(*_TRAFFIC),
        total("Intermediate Spill"),
        is_complete=not total(_MISSING),
        uncosted=tuple(dict.fromkeys(found[1] for name, _ in rows if (found := _UNCOSTED.match(name)))),
    )
