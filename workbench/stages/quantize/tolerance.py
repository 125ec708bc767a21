"""How far from the float model the NPU's result may be: a few times what the same quantized graph is on the CPU."""

import msgspec
import numpy as np
import onnx_ir as ir

from workbench.records.request.verification import VerifyOptions
from workbench.stages.context import Context
from workbench.stages.session import run_on_cpu
from workbench.stages.verify.reference import Reference

_TIMES = 3
_NEAR_TIES = 0.2


def loosened(context: Context, model: ir.Model, reference: Reference, limits: VerifyOptions) -> VerifyOptions:
    """Raises TaskFailed or WorkerDied."""
    cosine, error, agreement = limits.min_cosine, limits.max_error, limits.min_agreement
    for case in reference.cases:
        for check in reference.judge(case, run_on_cpu(context, model, case.feeds, reference.meanings), limits):
            expected = case.expected[check.name]
            if expected.dtype.kind != "f":
                agreement = min(agreement, max((check.top1_agreement or 0) - _NEAR_TIES, 0))
            elif check.max_abs_diff and (scale := float(np.abs(np.nan_to_num(expected)).max())):
                cosine = min(cosine, max(1 - _TIMES * (1 - (1 if check.cosine is None else check.cosine)), -1))
                error = max(error, _TIMES * check.max_abs_diff / scale)
    return msgspec.structs.replace(limits, min_cosine=cosine, max_error=error, min_agreement=agreement)
