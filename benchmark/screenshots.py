"""python -m benchmark.screenshots MODELS: use the real window as the guide does, and photograph it."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from PySide6.QtCore import QEventLoop, QTimer

from benchmark.real_models import real_model
from tests.plans.chat.folders import multi_modal
from workbench.graph.steps.spec import Step
from workbench.ui import tabs
from workbench.ui.app import create_application
from workbench.ui.theme import apply_theme
from workbench.ui.window import MainWindow

_ROOT = Path(__file__).parents[1]


class Tour:
    def __init__(self, models: Path, pictures: Path, output: Path) -> None:
        self._models, self._pictures = models, pictures
        self.window = MainWindow()
        self.window.preferences.set_defaults(output=str(output))
        self.window.show()
        self._workspace, self._view = self.window.workspace, self.window.view()

    def take(self) -> None:
        self._open(real_model(self._models, "minilm/model.onnx"))
        self._workspace.change(estimate=True)
        self._workspace.edit(steps=(Step("post", "mean-pool"), Step("post", "l2-normalize")))
        model = self._workspace.current
        assert model
        for length in (64, 32):
            self._workspace.select(model)
            self._workspace.edit(dims={"sequence_length": length})
            self._compile()
        self._photograph("result")
        self._workspace.select(model, self._workspace.state.results_of(model))
        self._photograph("compare")

        self._open(real_model(self._models, "small/silero_vad.onnx"))
        self._workspace.change(estimate=False)
        self._workspace.edit(dims={"input_dim1": 576, "state_dim1": 1})
        self._compile()
        self._view.tabs.setCurrentIndex(tabs.GRAPH)
        self._wait(self._view.tabs.graph.export_button.isEnabled)
        self._photograph("graph")

        self._open(real_model(self._models, "resnet/model.onnx"))
        self._view.tabs.setCurrentIndex(tabs.EDIT)
        self._workspace.edit(steps=(Step("pre", "image"), Step("post", "softmax"), Step("post", "topk:k=5")))
        self._photograph("edit")

        self._open(real_model(self._models, "smol-fp32/model.onnx"))
        self._workspace.edit(exclude_kv_cache=True)
        self._photograph("kv-cache")

    def take_config(self, folder: Path) -> None:
        self._open(multi_modal(folder, "phi4mm", _with_mistakes))
        [config] = self._view.tabs.configs.values()
        config.show_page(config.checks)
        self._photograph("config", settle_ms=6000)

    def _open(self, path: Path) -> None:
        self._workspace.open([str(path)])
        self._wait(lambda: not self._workspace.busy)

    def _compile(self) -> None:
        self._wait(lambda: not self._workspace.busy)
        self._view.starter.compile([self._workspace.current] if self._workspace.current else [], may_replace=False)
        self._wait(lambda: not self._view.board.unfinished)

    def _photograph(self, name: str, settle_ms: int = 1500) -> None:
        self._wait(lambda: not self._workspace.busy, settle_ms)
        self.window.grab().save(str(self._pictures / f"{name}.png"))

    def _wait(self, is_over: Callable[[], bool], step_ms: int = 100) -> None:
        while True:
            loop = QEventLoop()
            QTimer.singleShot(step_ms, loop.quit)
            loop.exec()
            if is_over():
                return


def _with_mistakes(model: dict[str, Any]) -> None:
    """Those of the runtime's own example."""
    model["decoder"]["session_options"]["use_device_allocator_for_initializers"] = True
    for part in ("decoder", "vision"):
        model[part]["run_options"] = {"enable_memory_arena_shrinkage": "cpu:0"}


@click.command()
@click.argument("models", type=click.Path(path_type=Path, file_okay=False))
@click.option("--to", "pictures", type=click.Path(path_type=Path), default=_ROOT / "docs" / "images")
@click.option("--dark", is_flag=True)
def main(models: Path, pictures: Path, dark: bool) -> None:
    pictures.mkdir(parents=True, exist_ok=True)
    output = models.absolute() / "compiled"
    output.mkdir(parents=True)  # it is removed afterwards, so it must not be someone's
    with tempfile.TemporaryDirectory() as home:
        os.environ["WORKBENCH_HOME"] = home
        apply_theme(create_application(), dark=dark)
        try:
            tour = Tour(models.absolute(), pictures, output)
            tour.take()
            tour.take_config(output / "multimodal")
            tour.window.close()
        finally:
            shutil.rmtree(output)


if __name__ == "__main__":
    main()
