"""Find the branches that each input takes, since one that never ran is not checked."""

from collections.abc import Mapping

import onnx_ir as ir

from workbench.graph.transforms.branch_record import BRANCH_RECORD, recorded_branches, with_branch_record
from workbench.graph.transforms.work import work_of
from workbench.stages.session import REFERENCE, open_session, taken_by
from workbench.stages.verify.reference import Input
from workbench.stages.verify.subject import Subject

Branch = tuple[ir.Node, ir.Graph]


def branches_on_npu(subject: Subject) -> list[Branch]:
    """Those in which the NPU computes something."""
    graphs = {node.graph for node in subject.npu_nodes if work_of(node) != 0}
    return [(node, body) for node, body in recorded_branches(subject.unit.model.graph) if body in graphs]


def branches_taken(subject: Subject) -> Mapping[Input, frozenset[Branch]]:
    """Of those on the NPU. Raises TaskFailed or WorkerDied."""
    wanted = set(branches_on_npu(subject))
    if not wanted:
        return {}
    every, taken = recorded_branches(subject.unit.model.graph), {}
    model = subject.context.compute(lambda: with_branch_record(subject.unit.model))
    with open_session(subject.context, REFERENCE, model, brief=True, optimise=False) as session:
        for given in subject.reference.inputs:
            record = session.run(taken_by(model, given.case.feeds), [BRANCH_RECORD])[BRANCH_RECORD]
            taken[given] = frozenset(each for each, ran in zip(every, record, strict=True) if ran and each in wanted)
    return taken
