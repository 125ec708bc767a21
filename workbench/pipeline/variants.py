"""The planner for an ONNX model, in one shape or several, for one chip or several.

Each shape is first compiled and checked on its own, for one chip. Where that build is not the output, it is the twin:
the emulator loads neither a shared binary nor a file for several chips. The output is then compiled from its graph.
"""

import itertools
import math
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from workbench.compiler.compiling import compile_units
from workbench.compiler.unit import Artifact, Group
from workbench.compiler.weights import PlaceInitializer
from workbench.context import Context
from workbench.files import shown
from workbench.handoff.contents import Contents, Shape
from workbench.handoff.loading import EMULATOR_FOLDER
from workbench.handoff.model import hand_off_model, smallest_first
from workbench.handoff.opening import loading_for, loading_of
from workbench.handoff.programs import usage_lines
from workbench.model.source import Source
from workbench.pipeline.plan import PartPlacement, Plan
from workbench.pipeline.single import ModelPlan, plan_model
from workbench.report.report import Variant, Verification
from workbench.request.request import Request
from workbench.samples.interface import ModelInterface
from workbench.targets.choice import TargetChoice
from workbench.transforms.edits import Edits
from workbench.verify.model import load_only, weakest
from workbench.verify.stored_samples import write_samples


class VariantsPlan(Plan):
    def __init__(
        self, context: Context, request: Request, source: Source, choice: TargetChoice, place: PlaceInitializer | None
    ) -> None:
        self._request, self._choice = request, choice
        self._plans = _plan_shapes(context, request, source, choice.for_chips()[0], place)
        self._twins: list[Artifact] = []
        self._chip_folders: tuple[str, ...] = ()
        may_share = request.package.share_weights and len(self._plans) > 1
        self._is_shared = may_share and choice.backend.shares_weights and not request.compiler.embed
        if may_share and not self._is_shared:
            context.note("Each shape has weights of its own: only QNN shares them, and not with --embed.")
        self.dims = self._plans[0].dims
        self._gather()

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        """Returns each chip's artifacts, shape by shape."""
        choice, needs_twins = self._choice, self._is_shared or bool(self._choice.target.members)
        first = context.new_folder() if needs_twins else folder
        checked = [artifact for plan in self._plans for artifact in plan.compile(context, first)]
        self._gather()
        if not needs_twins or not all(each.placement.partitions for each in checked):
            return checked
        self._twins, places = checked, {folder: choice}
        if choice.target.members and (self._is_shared or not choice.backend.joins_chips(checked[0].versions)):
            places = {folder / each.target.id: each for each in choice.for_chips()}
            self._chip_folders = tuple(path.name for path in reversed(places))
            why = "shared weights cannot serve two chips" if self._is_shared else "this QNN cannot put both in one file"
            context.note(f"Each chip has a folder of its own, since {why}. The sample programs pick one.")
        return [artifact for path, each in places.items() for artifact in self._from_twins(context, each, path)]

    def runs(self, artifacts: Sequence[Artifact]) -> dict[str, Sequence[Artifact]]:
        return super().runs(self._twins or artifacts)

    def placements(self, artifacts: Sequence[Artifact]) -> list[PartPlacement]:
        placements = (each.placement for each in artifacts)
        worst = max(placements, key=lambda each: (not each.partitions, len(each.unplanned), each.partitions))
        return [PartPlacement(worst, self._choice.target)]

    def variants(self, artifacts: Sequence[Artifact], output: Path) -> list[Variant]:
        return [
            Variant(
                plan.dims, shown(output.with_name(each.path.name)), each.placement.partitions, each.placement.cpu_nodes
            )
            for plan, each in zip(self._plans, artifacts, strict=False)
        ]

    def assemble(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Path:
        return artifacts[0].path

    def usage(self, output: Path) -> str:
        paths = [output.parent.with_name(chip) / output.name for chip in self._chip_folders] or [output]
        return usage_lines(
            loading_for(self._choice, self._request.compiler.session_options, {}), list(map(shown, paths))
        )

    def verify(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Verification:
        found = weakest([each.verification for each in self._twins or artifacts if each.verification])
        for artifact in artifacts if self._twins and found.ran_on == "device" else ():
            load_only(context, artifact, found)
        found.twin, found.one_chip = bool(self._twins), bool(self._choice.target.members)
        return found

    def hand_off(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> None:
        is_joined = bool(self._choice.target.members and not self._chip_folders)
        keeps_twins = is_joined and self._twins[0].runner is not None
        if keeps_twins:
            shutil.move(self._twins[0].path.parent, folder / EMULATOR_FOLDER)
        built = list(zip(self._plans, self._twins or artifacts, strict=False))
        interfaces = [ModelInterface.of(plan.prepared.model, plan.prepared.source.folder) for plan in self._plans]
        loading = msgspec.structs.replace(
            loading_of(artifacts),
            folders=self._chip_folders,
            shared_binary=self._is_shared,
            several_chips=is_joined,
            emulator_folder=EMULATOR_FOLDER * keeps_twins,
        )
        shapes = [
            Shape(artifact.path.name, plan.dims, interface.inputs, interface.outputs)
            for (plan, artifact), interface in zip(built, interfaces, strict=True)
        ]
        samples = [each for plan, artifact in built for each in plan.samples_to_store(context, artifact)]
        contents = Contents(
            name=self._request.name or "model",
            chips=" and ".join(dict.fromkeys(each.chip or each.unit.choice.target.label for each in artifacts)),
            loading=loading,
            shapes=smallest_first(shapes),
            check=context.compute(lambda: write_samples(folder, samples)),
        )
        hand_off_model(context, contents, interfaces[0].with_options(self._request.data.reading()), folder)

    def _from_twins(self, context: Context, choice: TargetChoice, folder: Path) -> list[Artifact]:
        folder.mkdir(exist_ok=True)
        group = Group(secrets.token_hex(4), shares_weights=True) if self._is_shared else None
        units = [replace(each.unit, choice=choice, group=group) for each in self._twins]
        made = compile_units(context, units, folder)
        return [replace(each, repairs=twin.repairs) for each, twin in zip(made, self._twins, strict=True)]

    def _gather(self) -> None:
        """A plan's graph can change while it is compiled."""
        self.units = [unit for plan in self._plans for unit in plan.units]
        self.changes = list(
            dict.fromkeys(
                each for row in itertools.zip_longest(*(p.changes for p in self._plans)) for each in row if each
            )
        )
        self.quantization = max(self._plans, key=lambda plan: math.prod(plan.dims.values())).quantization


def _plan_shapes(
    context: Context, request: Request, source: Source, choice: TargetChoice, place: PlaceInitializer | None
) -> list[ModelPlan]:
    """In the order given. The largest shape chooses the precision for all, or they could not share weights."""
    shapes, varying = request.edits.each_shape(), request.edits.more_sizes
    plans: dict[tuple[int, ...], ModelPlan] = {}

    def key(edits: Edits) -> tuple[int, ...]:
        return tuple(edits.dims[name] for name in varying)

    for edits in sorted(shapes, key=lambda each: -math.prod(key(each))):
        suffix = "".join(f"_{size}" for size in key(edits))
        plan = plan_model(context, request.replace(edits=edits), source, choice, place, suffix)
        label = ", ".join(f"{name}={edits.dims[name]}" for name in varying)
        plan.units = [replace(unit, label=label) for unit in plan.units]
        if (scheme := plan.quantization and plan.quantization.scheme) and not plans:
            request = request.replace(quantize=None if scheme == "float" else scheme)
        if not varying.keys() <= plan.dims.keys():  # one of several models, which lacks that dimension
            return _plan_shapes(
                context, request.replace(edits=request.edits.only_dims(plan.dims)), source, choice, place
            )
        plans[key(edits)] = plan
    return [plans[key(edits)] for edits in shapes]
