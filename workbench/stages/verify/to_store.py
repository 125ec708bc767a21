"""Choose the samples that an output stores for `workbench check`."""

from collections.abc import Callable

from workbench.base.errors import FileError, WorkbenchError
from workbench.records.report.report import Verification
from workbench.records.request.request import Request
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.verify.reference import Reference, make_reference
from workbench.stages.verify.stored_samples import Stored


def to_store(
    context: Context,
    artifact: Artifact,
    reference: Reference,
    limits_for: Callable[[Reference], VerifyOptions],
    request: Request,
) -> list[Stored]:
    """The user's own data leaves this machine only if they say so."""
    try:
        if reference.is_given and not request.shipping.store_samples:
            reference = make_reference(context, reference.original, (), insist=False)
        limits = limits_for(reference)
    except FileError:
        raise
    except WorkbenchError:
        context.note("No samples are stored for `workbench check`, since generated ones do not suit the model.")
        return []
    # An output that differed here with only a warning would fail every later check.
    differing = {each.name for each in (artifact.verification or Verification()).outputs if each.problem}
    meanings = {name: each for name, each in reference.meanings.items() if name not in differing}
    stored = Stored(artifact.path.name, reference.cases, meanings, limits, reference.is_given)
    return [] if reference.random_node else [stored]
