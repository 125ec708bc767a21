"""Show, limit and clear what the app keeps of earlier jobs."""

from msgspec import Struct

from workbench.base.cache import Cache, cache_folder, cache_limit, clear_kept_chunks
from workbench.base.errors import UsageError
from workbench.base.files import bytes_in, format_bytes, shown
from workbench.base.settings import MOST_CACHE_GIB, load_settings, save_settings
from workbench.base.temporary import clear_abandoned_temporaries
from workbench.records.report.private import clear_private_reports, private_folder


class CacheStatus(Struct, frozen=True):
    folder: str
    bytes: int
    limit_bytes: int
    details_folder: str
    """It holds what reports leave out, since it names or quotes your samples."""
    details_bytes: int

    def __str__(self) -> str:
        work = (
            f"{format_bytes(self.bytes)} of work is kept in {self.folder}, of {format_bytes(self.limit_bytes)} at most."
        )
        if not self.limit_bytes:
            work = "The cache is off."
        return (
            f"{work}\n{format_bytes(self.details_bytes)} of details on your samples are kept in {self.details_folder}."
        )


def cache_status() -> CacheStatus:
    """Where the cache is, and how large."""
    work, details = cache_folder(), private_folder()
    return CacheStatus(shown(work), bytes_in(work), cache_limit(), shown(details), bytes_in(details))


def set_cache_limit(gib: float) -> None:
    """Remember the most that the cache may hold, and delete what is over it. With 0, no work is kept."""
    if not 0 <= gib <= MOST_CACHE_GIB:
        raise UsageError(f"The cache cannot hold {gib} GiB.", f"Give a size from 0 to {MOST_CACHE_GIB:,}.")
    settings, _ = load_settings()
    settings.cache_gib = float(gib)
    save_settings(settings)
    Cache().trim()


def clear_cache() -> int:
    """Delete the kept work, and the details that are kept of your samples. Returns the bytes that were freed."""
    return clear_private_reports() + clear_abandoned_temporaries() + clear_kept_chunks()
