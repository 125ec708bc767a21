"""How the exported models are driven as they are, with a cache that grows."""

from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.cross import cross_outputs, states_input
from workbench.graph.kv_cache.fixed.signature import read_step_signature
from workbench.graph.kv_cache.layout import known_sizes, length_axis
from workbench.graph.kv_cache.merged import unmerge
from workbench.graph.model.loading import load_model
from workbench.graph.model.sidecar_configs import read_processor
from workbench.graph.model.signature import fed_inputs, tensor_info
from workbench.graph.transforms.values import rank_of
from workbench.plans.seq2seq.export import Export
from workbench.plans.seq2seq.manifest import Encoder, Takes
from workbench.worker.messages.decoding import GrowingCache, Models, Wiring
from workbench.worker.messages.sessions import ModelFile


class OpenedExport:
    """The export's graphs, a merged decoder taken apart. Read what you need before they are edited."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.decoder = load_model(export.decoder)
        switch = unmerge(self.decoder, first_pass=False)
        self.step = step = read_step_signature(self.decoder.graph)
        self.encoder: ir.Model | None = None
        self.first_pass: ir.Model | None = None
        from_encoder, from_first_pass = {}, {}
        if export.encoder:
            self.encoder, self.first_pass = load_model(export.encoder), load_model(export.first_pass)
            switch = unmerge(self.first_pass, first_pass=True) or switch
            cross = cross_outputs(self.first_pass.graph, [_name(value) for value in step.cross])
            from_first_pass = {name: _name(value) for name, value in cross.items()}
            from_encoder = self._from_encoder(self.encoder, self.first_pass)
        self.wiring = Wiring(
            tokens=_name(step.tokens),
            positions=tuple(map(_name, step.positions)),
            logits=_name(step.logits),
            presents={_name(past): _name(present) for past, present in step.presents.items()},
            from_encoder=from_encoder,
        )
        self.growing = GrowingCache(
            first_pass=ModelFile(export.first_pass),
            empty={_name(value): _empty_shape(value) for value in (*step.presents, *step.cross)},
            masks=tuple(map(_name, step.masks)),
            from_first_pass=from_first_pass,
            switch=(_name(switch.flag), switch.first_pass) if switch else None,
        )

    def models(self, context_length: int) -> Models:
        encoder = ModelFile(self.export.encoder) if self.export.encoder else None
        return Models(encoder, ModelFile(self.export.decoder), self.wiring, context_length, self.growing)

    def _from_encoder(self, encoder: ir.Model, first_pass: ir.Model) -> dict[str, str]:
        mask, masks = describe_encoder(encoder, "").mask, [v for v in self.step.others if rank_of(v) == 2]
        if mask and not masks:
            raise WorkbenchError(
                "The decoder takes no mask for the encoder's output, so it would attend to the padding.",
                "Export it again with a current Optimum.",
            )
        states = {_name(states_input(first_pass.graph)): _name(encoder.graph.outputs[0])}
        return states | {_name(value): mask.name for value in masks if mask and "mask" in _name(value).lower()}


def describe_encoder(encoder: ir.Model, file: str) -> Encoder:
    inputs = [tensor_info(value) for value in fed_inputs(encoder.graph)]
    masks = [tensor for tensor in inputs if "mask" in tensor.name.lower()]
    others = [tensor for tensor in inputs if tensor not in masks]
    if len(others) != 1 or len(masks) > 1:
        raise WorkbenchError(
            f"The encoder takes {', '.join(each.name for each in inputs)}, and only one input with a mask can be fed.",
            "Compile the folder without --pipeline.",
        )
    return Encoder(file, others[0], masks[0] if masks else None)


def what_it_takes(encoder: Encoder | None, folder: Path) -> Takes:
    if encoder is None or "int" in encoder.input.dtype:
        return "text"
    extractor = read_processor(folder, "audio")[1].get("feature_extractor_type")
    return "audio" if "whisper" in str(extractor).lower() and len(encoder.input.shape or ()) == 3 else "arrays"


def _empty_shape(cache: ir.Value) -> tuple[int, ...]:
    return tuple(0 if axis == length_axis(cache) else size or 1 for axis, size in enumerate(known_sizes(cache)))


def _name(value: ir.Value) -> str:
    return value.name or ""
