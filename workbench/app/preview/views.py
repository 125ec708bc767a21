"""What can be drawn of a job, and how a drawing's nodes stand for the user's. These records need no ONNX library."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.plans.seq2seq.export import find_export
from workbench.records.report.marks import node_marks
from workbench.records.report.profile import heat_of_nodes
from workbench.records.report.report import Place, Placement, Report
from workbench.records.request.request import Request
from workbench.stages.handoff.loading import fitted_name
from workbench.stages.handoff.manifest import PORTABLE_FOLDER
from workbench.worker.messages.task import Task


class View(Struct, frozen=True):
    """Equal views give equal drawings."""

    kind: Literal["original", "edited", "compiled"]
    label: str
    path: str
    stamps: tuple[str, ...]
    """These change when the files do."""
    request: Request = Request()
    """For the edited view: the settings that shape the graph."""

    @property
    def key(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


class DrawnNode(Struct, frozen=True):
    name: str
    origin: str
    """The user's node that it stands for."""
    place: Place | None = None
    mark: str = ""
    """Its kind, if the job did something to the node or found something in it."""
    heat: int | None = None
    """While the graph is coloured by time: from 0 for none of it, to 4 for the costliest."""


class Drawing(Struct, frozen=True):
    model: bytes
    """An ONNX file without weights."""
    nodes: list[DrawnNode]
    note: str = ""

    def placed(self, report: Report | None) -> list[DrawnNode]:
        """The nodes with the places that a compile gave them. Those of a compiled model know theirs already."""
        placement = placement_of(report)
        if report is None or placement is None:
            return self.nodes
        located, marks = (_locate(node, placement.nodes) for node in self.nodes), node_marks(report)
        return [replace(node, mark=marks[node.origin].kind) if node.origin in marks else node for node in located]

    def timed(self, report: Report) -> list[DrawnNode]:
        heats = heat_of_nodes(report.estimate) if report.estimate else {}
        return [replace(node, heat=heats.get(node.origin, 0)) for node in self.placed(report)]


@dataclass(frozen=True)
class Draw(Task[Drawing]):
    handler = "workbench.app.preview.weightless.task"
    view: View


def _locate(node: DrawnNode, places: dict[str, Place]) -> DrawnNode:
    if node.place is None:
        return DrawnNode(node.name, node.origin, places.get(node.origin))
    # A compiled model keeps no record of origins, but rewrites and fusions name a node `origin/suffix`.
    origin = node.name
    while origin and origin not in places:
        origin = origin.rpartition("/")[0]
    return DrawnNode(node.name, origin or node.name, node.place)


def legend(device: str) -> dict[Place, tuple[str, str]]:
    """Each place's name, and a sentence on a node that is there."""
    return {
        "npu": (device, f"Runs on the {device}."),
        "cpu": ("CPU", "Runs on the CPU."),
        "removed": ("Removed", "Runs nowhere: an edit or the optimiser removed it, or computed it in advance."),
    }


def first_model(request: Request) -> Request:
    """For views that show one graph. Of a pipeline that is the encoder, whose dimensions decide the rest."""
    if not request.package.pipeline:
        return request
    return request.replace(source=shown(find_export(absolute(request.source)).files[0]), pipeline=False)


def views_of(request: Request, report: Report | None) -> list[View]:
    """The original, the edited model, and each ONNX file that the compile wrote."""
    with contextlib.suppress(WorkbenchError):  # then the drawing says what is wrong with the source
        request = first_model(request)
    source = request.source
    steps = [step.spec for step in request.edits.steps if step.is_file]
    shaping = Request(source=source, target=request.target, edits=request.edits, package=request.package)
    views = [
        View("original", "Original", source, (_stamp(source),)),
        View(
            "edited", "Edited", source, tuple(map(_stamp, [source, *steps])), shaping.replace(fit=request.compiler.fit)
        ),
    ]
    folder = report.folder if report else None
    if report is None or folder is None:
        return views
    files = [file for file in report.files if file.name.lower().endswith(".onnx") and not is_fitted(file.name)]
    for file in files:
        label = "Compiled" if len(files) == 1 else f"Compiled: {file.name}"
        views.append(View("compiled", label, shown(absolute(folder) / file.name), (file.sha256,)))
    return views


def is_fitted(name: str) -> bool:
    """For a device to compile. The edited view shows such a graph."""
    return name.startswith(f"{PORTABLE_FOLDER}/") or name.endswith(fitted_name(""))


def placement_of(report: Report | None) -> Placement | None:
    """A job that failed may still have found where each node runs."""
    return report.placement if report and (report.placement.nodes or report.placement.fallbacks) else None


def _stamp(path: str) -> str:
    try:
        status = os.stat(absolute(path))
    except OSError:
        return "missing"  # drawing it names the reason
    return f"{status.st_size}:{status.st_mtime_ns}"
