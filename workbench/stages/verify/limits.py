"""Limits with a margin."""

from msgspec.structs import replace

from workbench.records.request.verification import VerifyOptions


def tightened(limits: VerifyOptions, share: float) -> VerifyOptions:
    """Limits that allow this share of the error. A cosine's distance from 1 grows with the error's square."""
    return replace(
        limits,
        min_cosine=1 - (1 - limits.min_cosine) * share**2,
        max_error=limits.max_error * share,
        min_agreement=1 - (1 - limits.min_agreement) * share,
    )
