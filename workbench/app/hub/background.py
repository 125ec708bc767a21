"""Wait for the network in a way that can be cancelled. A blocked request cannot be interrupted, so it is abandoned."""

import contextlib
import queue
import threading
from collections.abc import Generator, Iterable, Sequence
from typing import TypeVar

from workbench.base.errors import Cancelled

T = TypeVar("T")

_POLL_SECONDS = 0.05
_QUEUED_ITEMS = 64


class _End:
    def __init__(self, error: BaseException | None = None) -> None:
        self.error = error


def in_background(sources: Sequence[Iterable[T]], cancel: threading.Event | None) -> Generator[T, None, None]:
    """The items of lazy sources, each read on a thread of its own. A source may outlive this, so it must not write."""
    items: queue.Queue[T | _End] = queue.Queue(_QUEUED_ITEMS)
    abandoned = threading.Event()

    def deliver(item: T | _End) -> bool:
        while not abandoned.is_set():
            with contextlib.suppress(queue.Full):
                items.put(item, timeout=_POLL_SECONDS)
                return True
        return False

    def read(source: Iterable[T]) -> None:
        try:
            for item in source:
                if not deliver(item):
                    return
        except BaseException as error:
            deliver(_End(error))
        else:
            deliver(_End())

    raise_if_set(cancel)
    for source in sources:
        threading.Thread(target=read, args=(source,), daemon=True).start()
    running = len(sources)
    try:
        while running:
            raise_if_set(cancel)
            try:
                item = items.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if not isinstance(item, _End):
                yield item
            elif item.error:
                raise item.error
            else:
                running -= 1
    finally:
        abandoned.set()


def raise_if_set(cancel: threading.Event | None) -> None:
    if cancel and cancel.is_set():
        raise Cancelled
