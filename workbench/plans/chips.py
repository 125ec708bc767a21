"""A package for a target that stands for several chips: a whole one for each, in a folder of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from workbench.base.events import JobStep, in_part
from workbench.plans.built import Built, Plan
from workbench.records.report.usage import file_slot, fill_slots
from workbench.stages.context import Context
from workbench.stages.handoff.folder import PROGRAMS, README, write_texts
from workbench.stages.handoff.templates import render
from workbench.stages.verify.model import weakest
from workbench.targets.registry import target_label


@dataclass(frozen=True)
class ChipsPlan:
    plans: Mapping[str, Plan]
    """By the chip's target, oldest first. The first stands for all in the report."""

    @property
    def dims(self) -> dict[str, int]:
        return self._first.dims

    @property
    def changes(self) -> Sequence[str]:
        return self._first.changes

    @property
    def settled(self) -> Mapping[str, object]:
        return self._first.settled

    @property
    def steps(self) -> list[JobStep]:
        return [step for chip, plan in self.plans.items() for step in in_part(target_label(chip), plan.steps)]

    def build(self, context: Context, folder: Path) -> Built:
        context.note("Each chip has a package in a folder of its own, since no one package serves both.")
        each_chip = []
        for chip, plan in self.plans.items():
            (folder / chip).mkdir()
            with context.part(target_label(chip)):
                built = within(chip, plan.build(context, folder / chip))
            if not built.is_sound:
                return built
            each_chip.append(built)
        _write_index(folder, list(self.plans)[::-1])
        checks = [each.verification for each in each_chip if each.verification]
        return replace(
            each_chip[0],
            placed=max((each.placed for each in each_chip), key=lambda placed: len(placed.placement.unplanned)),
            usage_template=_newest_that_loads([each.usage_template for each in each_chip]),
            verification=weakest(checks) if checks else None,
        )

    @property
    def _first(self) -> Plan:
        return next(iter(self.plans.values()))


def within(chip: str, built: Built) -> Built:
    """As seen from the folder above."""

    def moved(name: str) -> str:
        return str(PurePosixPath(chip, name))

    return replace(
        built,
        entry=moved(built.entry),
        variants=[structs.replace(each, entry=moved(each.entry)) for each in built.variants],
        usage_template=fill_slots(built.usage_template, lambda name: file_slot(moved(name))),
    )


def _newest_that_loads(templates: Sequence[str]) -> str:
    combined = templates[0]
    for newer in templates[1:]:
        combined = render("either.py.jinja", newer=newer, older=combined)
    return combined


def _write_index(folder: Path, chips: Sequence[str]) -> None:
    """A README and a program that lead to the chips' own, if those were written."""
    names = [name for name in (README, PROGRAMS["Python"]) if (folder / chips[0] / name).is_file()]
    values = {"chips": chips, "has_programs": PROGRAMS["Python"] in names}
    write_texts(folder, {name: render(f"chips/{Path(name).name}.jinja", **values) for name in names})
