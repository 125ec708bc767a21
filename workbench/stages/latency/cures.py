"""Match a profile with the forms that might cure its costly places."""

import onnx_ir as ir

from workbench.graph.forms.catalogue import FORMS, in_form, ready_for_forms
from workbench.records.report.latency import Estimate

_WORTH_OFFERING = 0.1


def ranked_forms(ready: ir.Model, estimate: Estimate) -> dict[str, float]:
    """Those that have a place in the model, each with the share of the time that it touches, the largest first.

    Without a profile, each counts as touching all of it.
    """
    shares = {}
    for name in FORMS:
        if formed := in_form(ready, name):
            touched = (layer.share for layer in estimate.layers if layer.node in formed.touched)
            shares[name] = round(sum(touched), 3) if estimate.layers else 1.0
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def cures_for(model: ir.Model, estimate: Estimate) -> tuple[str, ...]:
    ranked = ranked_forms(ready_for_forms(model), estimate) if estimate.layers else {}
    summaries = (FORMS[name][-1].summary for name, share in ranked.items() if share >= _WORTH_OFFERING)
    return tuple(summary[0].lower() + summary[1:] for summary in summaries)
