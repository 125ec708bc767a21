"""Judge a compiled model apart from the product's own comparison."""

import numpy as np

from tests.support import run_on_cpu
from workbench.jobs.evaluation.runnable import runnable
from workbench.jobs.outputs import open_output
from workbench.records.report.figures import tone
from workbench.stages.context import open_context
from workbench.stages.session import open_session


def assert_right(report):
    check = report.verification
    assert (check.status, check.method, check.unchecked, check.warnings) == ("passed", "outputs", [], [])
    assert check.outputs
    assert not any(output.problem for output in check.outputs)


def assert_partial(report, words):
    assert (report.status, report.verification.status, tone(report)) == ("done", "partial", "warning")
    assert words in " ".join(report.verification.unchecked)


def errors_in_emulator(report, original, inputs):
    """For each input, the largest error of any output as a share of its largest value. Integers must be equal."""
    errors = []
    with open_context() as context:
        result = runnable(context, open_output(report.output))
        with open_session(context, result.runner, result.model) as session:
            for feeds in inputs:
                expected = run_on_cpu(original, feeds)
                actual = session.run(feeds, expected)
                errors.append(max(_error(expected[name], actual[name]) for name in expected))
    return errors


def _error(expected, actual):
    if expected.dtype.kind != "f":
        return float((expected != actual).any())
    gap = np.nan_to_num(np.abs(expected - actual), nan=np.inf).max()
    return float(gap / max(np.abs(expected).max(), 1e-3))
