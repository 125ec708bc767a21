"""Clear what the app keeps of earlier jobs."""

from workbench.plans.chat.kept_chunks import clear_kept_chunks
from workbench.records.report.private import clear_private_reports


def clear_cache() -> int:
    """Delete the kept chunks, and the details that are kept of your samples. Returns the bytes that were freed."""
    return clear_kept_chunks() + clear_private_reports()
