"""using.py compile MODEL FOLDER, or draw MODEL BARE_MODEL: use the real window, and watch its thread for stalls."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable

from PySide6.QtCore import QEventLoop, Qt, QTimer

from workbench.ui.app import create_application
from workbench.ui.tabs import GRAPH
from workbench.ui.window import MainWindow

_SECONDS_TO_PAINT = 0.5


class Watch:
    """A stall is the time between two ticks of a 2 ms timer."""

    def __init__(self) -> None:
        self.stall_ms = 0.0

    def during(self, act: Callable[[], object], is_over: Callable[[], object]) -> float:
        """Returns the seconds that it took."""
        loop, timer = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        started = last = time.perf_counter()

        def tick() -> None:
            nonlocal last
            now = time.perf_counter()
            self.stall_ms, last = max(self.stall_ms, 1000 * (now - last)), now
            if is_over():
                loop.quit()

        timer.timeout.connect(tick)
        act()
        timer.start()
        loop.exec()
        timer.stop()
        return last - started


def is_idle() -> bool:
    return window.workspace.current is not None and not window.workspace.busy


def compile_without_cache(model: str, folder: str) -> dict[str, float]:
    watch = Watch()
    watch.during(lambda: window.start([model]), is_idle)
    view = window.view()
    toggle = watch.during(view.panel.exclude_cache.click, lambda: is_idle() and view.tabs.overview.after.isVisible())
    window.workspace.change(output=folder)
    compiling = Watch()
    compiling.during(view.panel.compile.click, lambda: not view.board.unfinished and is_idle())
    painted = time.perf_counter() + _SECONDS_TO_PAINT
    compiling.during(lambda: None, lambda: time.perf_counter() > painted)
    assert window.workspace.results[0].folder
    return {"stall_ms": max(watch.stall_ms, compiling.stall_ms), "compile_ms": compiling.stall_ms, "toggle": toggle}


def draw(model: str, bare: str) -> dict[str, float]:
    first, later, drawn = Watch(), Watch(), list[None]()
    window.start([])
    Watch().during(window.open_sample, is_idle)
    tabs = window.view().tabs

    def show_graph() -> None:
        tabs.setCurrentIndex(GRAPH)
        tabs.graph.drawn.connect(lambda: drawn.append(None), Qt.ConnectionType.SingleShotConnection)

    times = {"first_start": first.during(show_graph, lambda: drawn)}
    for name, path in (("warm_up", shutil.copy(bare, f"{bare}.onnx")), ("full", model), ("bare", bare)):
        window.view().close_current()
        Watch().during(lambda: window.workspace.open([path]), is_idle)  # noqa: B023
        drawn.clear()
        times[name] = later.during(show_graph, lambda: drawn)
    return {**times, "stall_ms": later.stall_ms, "first_stall_ms": first.stall_ms}


os.environ["WORKBENCH_HOME"] = tempfile.mkdtemp(dir=os.environ["WORKBENCH_HOME"])  # with no history
app = create_application()
window = MainWindow()
window.show()
Watch().during(lambda: None, window.windowHandle().isExposed)
print(json.dumps({"compile": compile_without_cache, "draw": draw}[sys.argv[1]](*sys.argv[2:])))
window.close()
