"""The list of steps, with what it was before."""

from workbench.graph.steps.spec import Step

Steps = tuple[Step, ...]


class History:
    def __init__(self) -> None:
        self.steps: Steps = ()
        self.past: list[Steps] = []
        self.future: list[Steps] = []
        self._last_edit: object = None

    def change(self, steps: Steps, edit: object = None) -> None:
        """Changes in a row with the same `edit`, such as typing in one field, are undone together."""
        if edit is None or edit != self._last_edit:
            self.past.append(self.steps)
        self.steps, self._last_edit = steps, edit
        self.future.clear()

    def undo(self) -> None:
        self._move(self.past, self.future)

    def redo(self) -> None:
        self._move(self.future, self.past)

    def forget(self) -> None:
        self.past.clear()
        self.future.clear()
        self._last_edit = None

    def _move(self, source: list[Steps], destination: list[Steps]) -> None:
        if source:
            destination.append(self.steps)
            self.steps, self._last_edit = source.pop(), None
