"""A package for a target that stands for several chips: a whole one for each, in a folder of its own."""

from collections.abc import Callable, Sequence
from pathlib import Path

from workbench.compiler.unit import Artifact
from workbench.context import Context
from workbench.handoff.folder import PROGRAMS, README, write_texts
from workbench.handoff.templates import render
from workbench.pipeline.plan import PartPlacement, Plan
from workbench.report.report import Verification
from workbench.targets.backend import Target
from workbench.verify.model import weakest


class ChipsPlan(Plan):
    def __init__(self, context: Context, target: Target, plan_for: Callable[[int], Plan]) -> None:
        """`plan_for` takes a chip's place among the target's."""
        self._plans = {chip.id: plan_for(index) for index, chip in enumerate(target.members)}
        self._built: dict[str, list[Artifact]] = {}
        self._first = first = self._plans[target.members[0].id]
        self.units, self.dims, self.changes, self.settled = first.units, first.dims, first.changes, first.settled
        self.left_parts = first.left_parts
        context.note("Each chip has a package in a folder of its own, since no one package serves both.")

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        """Returns the first chip's, which stand for all in the report."""
        for chip, plan in self._plans.items():
            (folder / chip).mkdir()
            self._built[chip] = plan.compile(context, folder / chip)
        return next(iter(self._built.values()))

    def runs(self, artifacts: Sequence[Artifact]) -> dict[str, Sequence[Artifact]]:
        return self._first.runs(artifacts)

    def placements(self, artifacts: Sequence[Artifact]) -> list[PartPlacement]:
        found = (plan.placements(self._built[chip]) for chip, plan in self._plans.items())
        return max(found, key=lambda parts: sum(len(part.placement.unplanned) for part in parts))

    def assemble(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Path:
        first, *_ = [plan.assemble(context, self._built[chip], folder / chip) for chip, plan in self._plans.items()]
        return first

    def usage(self, output: Path) -> str:
        older, newer = (plan.usage(output.with_name(chip)) for chip, plan in self._plans.items())
        return render("either.py.jinja", newer=newer, older=older)

    def verify(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Verification:
        return weakest([plan.verify(context, self._built[chip], folder / chip) for chip, plan in self._plans.items()])

    def hand_off(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> None:
        for chip, plan in self._plans.items():
            plan.hand_off(context, self._built[chip], folder / chip)
        chips = list(reversed(self._plans))
        has_programs = (folder / chips[0] / PROGRAMS["Python"]).is_file()
        names = (README, PROGRAMS["Python"]) if has_programs else (README,)
        values = {"chips": chips, "has_programs": has_programs}
        write_texts(folder, {name: render(f"chips/{Path(name).name}.jinja", **values) for name in names})
