"""Time whole commands, watch the memory of all their processes, and write the rows of a table."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

Command = Sequence[object]

WORKBENCH = (sys.executable, "-m", "workbench")
HEADER = "| Work | Ours | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|"

_POLL_SECONDS = 0.01
_POLLS_PER_SEARCH = 10


@dataclass(frozen=True)
class Setting:
    models: Path
    scratch: Path
    runs: int
    data: Path | None = None
    """Holds photos/calibration, photos/evaluation, sentences/calibration.txt and sentences/pairs.csv."""

    def compile(self, *arguments: object, force: bool = True) -> Command:
        flags = ["--overwrite", "--force"] if force else ["--overwrite"]
        return [*WORKBENCH, "compile", "-o", self.scratch / "out", *flags, *arguments]


@dataclass(frozen=True)
class Sample:
    seconds: float
    mebibytes: float
    output: str

    def findings(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def probe(name: str, *arguments: object, python: object = sys.executable) -> Command:
    return [python, Path(__file__).with_name("probes") / f"{name}.py", *arguments]


def run(*commands: Command, may_fail: bool = False) -> Sample:
    """Several commands count as one piece of work, done one after another."""
    samples = [_run_one(command, may_fail) for command in commands]
    return Sample(sum(s.seconds for s in samples), max(s.mebibytes for s in samples), samples[-1].output)


def time_alone(command: Command) -> float:
    """For work that fills every core, which watching its memory would slow."""
    started = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr.decode(errors='replace')[-3000:]}")
    return time.perf_counter() - started


def _run_one(command: Command, may_fail: bool) -> Sample:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, stdin=subprocess.DEVNULL)
        family: list[psutil.Process] = []
        peak = polls = 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if polls % _POLLS_PER_SEARCH == 0:  # searching costs enough to slow the work down
                    family = [process, *process.children(recursive=True)]
            peak, polls = max(peak, sum(map(_resident, family))), polls + 1
            time.sleep(_POLL_SECONDS)
        seconds = time.perf_counter() - started
        if process.returncode and not may_fail:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode(errors='replace')[-3000:]}")
        output.seek(0)
        return Sample(seconds, peak / 2**20, output.read().decode(errors="replace"))


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def side_by_side(runs: int, *sides: Sequence[Command], warm_up: bool = True) -> list[list[Sample]]:
    """The sides take turns, so that a noisy minute hits them alike."""
    rounds = [[run(*side) for side in sides] for _ in range(runs + warm_up)]
    return [list(side) for side in zip(*rounds[warm_up:], strict=True)]


def seconds(samples: Sequence[Sample]) -> list[float]:
    return [sample.seconds for sample in samples]


def memory(samples: Sequence[Sample]) -> list[float]:
    return [sample.mebibytes for sample in samples]


def spread(values: Sequence[float], unit: str) -> str:
    digits = 2 if unit == "s" else 0
    middle = f"{statistics.median(values):,.{digits}f} {unit}"
    return f"{middle} ({min(values):,.{digits}f}–{max(values):,.{digits}f})" if len(values) > 1 else middle


def ratio_row(work: str, ours: Sequence[float], baseline: Sequence[float], unit: str, target: float) -> str:
    ratio = statistics.median(ours) / statistics.median(baseline)
    cells = (spread(ours, unit), spread(baseline, unit), f"{ratio:.2f}×", f"≤ {target:g}×", _outcome(ratio <= target))
    return f"| {work} | {' | '.join(cells)} |"


def limit_row(work: str, ours: Sequence[float], unit: str, target: float | None) -> str:
    judged = f"≤ {target:,g} {unit} | {_outcome(statistics.median(ours) <= target)}" if target else "|"
    return f"| {work} | {spread(ours, unit)} | | | {judged} |"


def _outcome(met: bool) -> str:
    return "met" if met else "**missed**"
