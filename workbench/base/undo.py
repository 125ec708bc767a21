"""A value with undo and redo."""

from typing import Generic, TypeVar

T = TypeVar("T")


class UndoHistory(Generic[T]):
    def __init__(self, value: T) -> None:
        self.value = value
        """Setting it adds no undo step."""
        self._past: list[T] = []
        self._future: list[T] = []
        self._merge_key: object = None

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def change(self, value: T, merge_key: object = None) -> bool:
        """False if the value is the same. Consecutive changes with one key, such as typing, are undone together."""
        if value == self.value:
            return False
        if merge_key is None or merge_key != self._merge_key:
            self._past.append(self.value)
        self.value, self._merge_key = value, merge_key
        self._future.clear()
        return True

    def undo(self) -> bool:
        return self._move(self._past, self._future)

    def redo(self) -> bool:
        return self._move(self._future, self._past)

    def _move(self, source: list[T], destination: list[T]) -> bool:
        if not source:
            return False
        destination.append(self.value)
        self.value, self._merge_key = source.pop(), None
        return True
