"""Write one quantized model, with ONNX Runtime's quantizer in the worker."""

import functools
from pathlib import Path
from types import NoneType

import onnx_ir as ir

from workbench.base.keys import key_of
from workbench.graph.model.loading import load_model
from workbench.graph.model.saving import save_model
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import remove_dead
from workbench.stages.context import Context
from workbench.stages.model_keys import model_key
from workbench.stages.quantize.bias_correction import correct_biases
from workbench.stages.quantize.calibration import Calibration
from workbench.stages.quantize.float_graph import inherit
from workbench.stages.quantize.layers import Layers, Widths, tensor_types
from workbench.stages.quantize.trunk import Trunk
from workbench.targets.backend import QdqForm
from workbench.worker.messages.quantizing import Quantize


class Quantizer:
    def __init__(self, context: Context, layers: Layers, calibration: Calibration, form: QdqForm) -> None:
        self._context, self.layers, self.form = context, layers, form
        self.ranges, self.means = calibration.ranges, calibration.means
        self._trunk = context.compute(lambda: Trunk(layers))
        self._key = model_key(context, self._trunk.model) if context.reuse.is_on else None

    @functools.cached_property
    def _saved(self) -> Path:
        path = self._context.new_folder() / "float.onnx"
        self._context.compute(lambda: save_model(self._trunk.model, path))
        return path

    def quantized(self, widths: Widths) -> ir.Model:
        """Its weights lie in the scratch space. Raises TaskFailed or WorkerDied."""
        output = self._context.new_folder() / "quantized.onnx"
        ranges = {self._trunk.name_of(name): each for name, each in self.ranges.items()}
        types = {self._trunk.name_of(name): each for name, each in tensor_types(widths, self.form).items()}
        settings = [node.name or "" for node in widths], ranges, types, self.form.signed

        def write() -> None:
            with self._context.worker() as worker:
                worker.call(Quantize(self._saved, output, *settings))

        self._context.reuse.once(self._key and key_of("quantize", self._key, settings), NoneType, write, output.parent)

        def load() -> ir.Model:
            model, source = load_model(output), self.layers.model
            self._trunk.complete(model)
            correct_biases(model, source, self.means)
            inherit(model, source)
            remove_dead(model.graph)
            used = {"", *(node.domain for node in model.graph.all_nodes())}
            for domain in model.opset_imports.keys() - used:  # the runtime lists every one that it knows
                del model.opset_imports[domain]
            model.metadata_props.clear()
            model.metadata_props.update(source.metadata_props)
            infer_shapes(model)
            return model

        return self._context.compute(load)
