"""What a job found. docs/formats.md describes the stored form."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from workbench.base.files import shown
from workbench.records.report.evaluation import Evaluation
from workbench.records.report.latency import Estimate, Measured
from workbench.records.report.quantization import Precision, Quantization
from workbench.records.report.tuning import Tuning
from workbench.records.report.usage import fill_slots
from workbench.records.request.remedy import Remedy, RemedyName
from workbench.records.request.verification import Level

Place = Literal["npu", "cpu", "removed"]
Compiled = Literal["ahead", "on_device"]
Need = Literal["full", "samples"]
"""What would complete a verification: a run of the whole output, or the user's own inputs."""


def joint_place(one: Place, other: Place) -> Place:
    """Where a node that became several counts: on the CPU if any of them is."""
    return max(one, other, key=("removed", "npu", "cpu").index)


class Fallback(Struct, frozen=True):
    """A node on the CPU. `node` is the user's own name for it; `fix` is what would help, and `remedy` its name."""

    node: str
    op: str
    reason: str
    advice: str
    remedy: RemedyName | None = None
    planned: bool = False
    fix: Remedy | None = None
    kept_for: Literal["asked", "repair", "crumb", "tail", "exact", "lookup", "attention"] | None = None
    """Why it is on the CPU on purpose. A job that requires the whole NPU objects all the same."""


class Placement(Struct):
    npu_nodes: int = 0
    cpu_nodes: int = 0
    partitions: int = 0
    fallbacks: list[Fallback] = []
    nodes: dict[str, Place] = {}
    """Where each of the user's nodes went."""
    operators: dict[str, dict[Place, int]] = {}
    """The same, counted by operator."""
    device: str = "NPU"
    """What "npu" stands for here: a GPU target, or OpenVINO's `device_type`, makes it something else."""
    npu_share: float | None = None
    """Of the computation, from 0 to 1; the least of several graphs'. None if that depends on the data."""

    @property
    def unplanned(self) -> list[Fallback]:
        return [fallback for fallback in self.fallbacks if not fallback.planned]

    @property
    def share(self) -> float | None:
        """`npu_share`, also where the counts settle it. It is 1 only if no node is on the CPU."""
        if not self.partitions:
            return 0.0 if self.cpu_nodes else None
        if not self.cpu_nodes:
            return 1.0
        return None if self.npu_share is None else min(self.npu_share, math.nextafter(1, 0))

    @property
    def is_mostly_on_cpu(self) -> bool:
        """By computation or, where that is unknown, by nodes."""
        return self.cpu_nodes > self.npu_nodes if self.npu_share is None else self.npu_share < 0.5

    def add(self, part: "Placement", prefix: str = "") -> None:
        """Count another graph in. A node that is in both counts on the CPU if it is there in either."""
        self.device = part.device if part.partitions else self.device
        shares = [each.npu_share for each in (self, part) if each.partitions]
        known = [share for share in shares if share is not None]
        self.npu_share = min(known) if known and len(known) == len(shares) else None
        self.npu_nodes += part.npu_nodes
        self.cpu_nodes += part.cpu_nodes
        self.partitions += part.partitions
        self.fallbacks += [msgspec.structs.replace(each, node=prefix + each.node) for each in part.fallbacks]
        for name, place in part.nodes.items():
            self.nodes[prefix + name] = joint_place(place, self.nodes.get(prefix + name, place))
        for op, counts in part.operators.items():
            self.operators[op] = dict(Counter(self.operators.get(op, {})) + Counter(counts))

    def count_operators(self, user_ops: Mapping[str, str]) -> None:
        """Fill `operators`, given the operator of each of the user's nodes."""
        self.operators = {}
        for name, op in user_ops.items():
            counts, place = self.operators.setdefault(op, {}), self.nodes.get(name, "removed")
            counts[place] = counts.get(place, 0) + 1


class Part(Struct, frozen=True):
    """One of the models of an output that holds several, such as a multi-modal folder."""

    name: str
    target: str | None
    """None for a part that was left as it is."""
    runs_on: str
    """The device, "CPU", or the provider that the config names for a part that was left as it is."""
    npu_nodes: int
    cpu_nodes: int
    partitions: int
    npu_share: float | None


class OutputCheck(Struct, frozen=True):
    """The figures are None where they have no meaning, as with NaN or a different shape."""

    name: str
    cosine: float | None
    max_abs_diff: float | None
    top1_agreement: float | None = None
    problem: str | None = None


class Timing(Struct, frozen=True):
    load_ms: float
    latency_ms: float


class FormCounts(Struct, frozen=True):
    """A model's distinct blocks or, for the method `nodes`, its distinct operator forms."""

    run: int = 0
    shortened: int = 0
    remembered: int = 0
    """These two are 0 for blocks."""
    skipped: int = 0


class Repair(Struct, frozen=True):
    node: str
    op: str
    problem: str
    action: Literal["rewrite", "expand", "rescale", "cpu"]
    pins: dict[str, str] = {}
    """What `pinned_repairs` needs to make it again."""

    @property
    def outcome(self) -> str:
        others = len(self.pins) - 1
        return {
            "rewrite": "Rewritten as equal operators",
            "expand": "Replaced by its definition in ONNX",
            "rescale": "Computed at a smaller scale",
            "cpu": f"Kept on the CPU, with {others:,} more" if others > 0 else "Kept on the CPU",
        }[self.action]


class Verification(Struct):
    level: Level = "none"
    """`full` if the outputs were compared, and `load` for any lesser check."""
    status: Literal["passed", "partial", "failed", "not_run"] = "not_run"
    reason: str | None = None
    outputs: list[OutputCheck] = []
    ran_on: Literal["device", "emulator", "cpu"] | None = None
    twin: bool = False
    """A twin ran in the output's place, since the emulator loads neither shared weights nor a file for two chips."""
    one_chip: bool = False
    """Of the target's chips, only a build for the first was checked."""
    overflow_node: str | None = None
    device_timing: Timing | None = None
    cpu_timing: Timing | None = None
    """Both are copies from the report's `estimate`, which is what views read."""
    method: Literal["outputs", "blocks", "nodes", "simulated", "load"] | None = None
    """Only release 1.0.0 wrote `nodes`: each operator form ran alone."""
    inputs: Literal["generated", "given"] | None = None
    samples: int = 0
    """How many inputs the compiled model, or its blocks, ran."""
    simulated: int = 0
    available: int = 0
    """How many samples the user gave."""
    first_wrong_node: str | None = None
    forms: FormCounts | None = None
    number_format: str = "half precision"
    """What the device computes in."""
    warnings: list[str] = []
    unchecked: list[str] = []
    """What was not shown."""
    needs: list[Need] = []

    def leave(self, unchecked: str, need: Need | None = None) -> None:
        """Record something that was not shown, and what would show it."""
        self.unchecked.append(unchecked)
        if need and need not in self.needs:
            self.needs.append(need)
        if self.status == "passed":
            self.status = "partial"


class Variant(Struct, frozen=True):
    dims: dict[str, int]
    output: str
    partitions: int = 0
    cpu_nodes: int = 0
    entry: str = ""
    """`output`, relative to the folder."""


class Member(Struct, frozen=True, kw_only=True):
    """What a package for any PC holds for one target, and what is known of that."""

    target: str
    compiled: Compiled
    placement: Placement | None = None
    """None where no compiler was at hand."""
    verification: Verification = field(default_factory=Verification)
    estimate: Estimate | None = None
    precision: Precision = "float"
    repairs: list[Repair] = []
    left_out: str = ""
    """Why the package has no variant for it, so that such a PC uses its CPU."""


class ModelCheck(Struct, frozen=True):
    file: str
    samples: int
    outputs: list[OutputCheck]
    """Those of the worst sample."""
    timing: Measured | None = None


class DeviceCheck(Struct, frozen=True):
    """What `workbench check` found."""

    created: str
    status: Literal["passed", "failed"]
    ran_on: Literal["device", "emulator", "cpu"]
    inputs: Literal["generated", "given"]
    versions: dict[str, str]
    models: list[ModelCheck]
    reason: str | None = None
    notes: list[str] = []
    variant: str = ""
    """Of a package for any PC: the one that ran."""


class OutputFile(Struct, frozen=True):
    name: str
    bytes: int
    sha256: str


class Problem(Struct, frozen=True):
    message: str
    advice: str
    see_log: bool = False


class Provenance(Struct, frozen=True):
    """Digest of the settings and versions, and each input file's size and modification time (None if absent)."""

    settings: str
    files: dict[str, tuple[int, int] | None]


class SourceFile(Struct, frozen=True):
    """A file that went into an output: a graph, its weights, a config or a tokenizer."""

    path: str
    bytes: int
    sha256: str | None


class Report(Struct, kw_only=True):
    format: Literal[1] = 1
    status: Literal["done", "failed", "cancelled"] = "failed"
    created: str | None = None
    source: str
    output: str | None = None
    kept: str | None = None
    folder: str | None = None
    """Where the output is. None if the job wrote nothing."""
    entry: str = ""
    """The model or folder that a program opens, relative to `folder`."""
    files: list[OutputFile] = []
    target: str
    versions: dict[str, str] = {}
    requires: dict[str, str] = {}
    """The least version of each part that loads the output."""
    dims: dict[str, int] = {}
    variants: list[Variant] = []
    """One for each shape. `dims` and `output` are the first one's, and `placement` is the worst one's."""
    edits: list[str] = []
    placement: Placement = field(default_factory=Placement)
    parts: list[Part] = []
    """Empty for one model. `placement` counts them all."""
    members: list[Member] = []
    """For a package that runs anywhere. The other fields describe the first."""
    verification: Verification = field(default_factory=Verification)
    repairs: list[Repair] = []
    quantization: Quantization | None = None
    tuning: Tuning | None = None
    estimate: Estimate | None = None
    evaluation: Evaluation | None = None
    device_check: DeviceCheck | None = None
    usage: str = ""
    usage_template: str = ""
    """`usage` with a slot for each file; see usage.py."""
    error: Problem | None = None
    notes: list[str] = []
    command: str = ""
    request: dict[str, Any] | None = None
    """The job, with a recipe's keys."""
    up_to_date: bool = False
    provenance: Provenance | None = None
    sources: list[SourceFile] = []
    changed_sources: list[str] = []
    """The paths of those that differ now. It is found when an output is opened, and never stored."""
    log: str = ""
    """The end of the compiler's log, for a failed job."""
    private: list[str] = []
    """Texts in this report that name the user's samples or other files. What is passed on leaves them out."""

    def at(self, folder: Path) -> "Report":
        """A copy whose paths lead into that folder."""

        def path_of(name: str) -> str:
            return shown(folder / name)

        return msgspec.structs.replace(
            self,
            folder=path_of(""),
            output=path_of(self.entry) if self.status == "done" else None,
            kept=None if self.status == "done" else path_of(""),
            variants=[msgspec.structs.replace(each, output=path_of(each.entry)) for each in self.variants],
            usage=fill_slots(self.usage_template, lambda name: repr(path_of(name))),
        )

    @property
    def generates_text(self) -> bool:
        """Whether the output is a GenAI folder or a pipeline, as opposed to a model in one shape or several."""
        entry = self.variants[0].entry if self.variants else self.entry
        return self.status == "done" and not entry.lower().endswith(".onnx")

    def without_folder(self) -> "Report":
        """For a job whose output is gone, or was never published."""
        return msgspec.structs.replace(
            self, folder=None, output=None, kept=None, entry="", variants=[], usage="", usage_template=""
        )

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def to_file(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
