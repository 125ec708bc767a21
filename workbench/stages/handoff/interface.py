"""Work out from a model's signature and configs how the sample programs feed it and read its answer."""

from collections.abc import Sequence
from typing import cast, get_args

from workbench.base.errors import WorkbenchError
from workbench.graph.model.pictures.preprocessor import NotReproduced
from workbench.graph.model.sidecar_configs import find_config, read_config
from workbench.graph.steps.image_record import BOXES_MARK
from workbench.graph.steps.kinds.boxes import OUTPUTS as BOX_OUTPUTS
from workbench.samples.interface import ModelInterface
from workbench.samples.outputs import main_output
from workbench.stages.handoff.contents import Answer, AudioInput, ImageInput, Role, Shape, TextInputs
from workbench.stages.handoff.vocabularies import TOKENIZER

_EXAMPLE = "This is a fine day for a walk."


def text_inputs(interface: ModelInterface, shapes: Sequence[Shape]) -> TextInputs | None:
    """`interface` is that of the largest shape."""
    if not interface.find_preprocessor(TOKENIZER):
        return None
    from workbench.samples.text import TextEncoder, takes_text

    if not takes_text(interface) or any(len(set(map(tuple, shape.sizes.values()))) > 1 for shape in shapes):
        return None
    encoder = TextEncoder(interface)
    if not set(encoder.roles.values()) <= set(get_args(Role)) or not all(shapes[0].sizes.values()):
        return None
    roles = cast(dict[str, Role], encoder.roles)
    sample = encoder.encode("", (_EXAMPLE,))
    ids = next(sample.feeds[name] for name, role in roles.items() if role == "ids")
    row = ids.reshape(-1, ids.shape[-1])[0].tolist()
    count = min(sample.length or len(row), encoder.longest or len(row))
    is_left = encoder.padding.direction == "left"
    example_ids = tuple(row[-count:] if is_left else row[:count])
    settings, others = encoder.settings, {}
    if interface.skipped_prompt is None:  # or else the pooling suits one prompt alone
        others = {name: prompt for name, prompt in settings.prompts.items() if prompt != encoder.prompt}
    return TextInputs(
        roles,
        encoder.padding.pad_id,
        is_left,
        _EXAMPLE,
        example_ids,
        encoder.longest,
        prompt=encoder.prompt,
        other_prompts=others,
        lower_case=settings.lower_case,
    )


def image_input(interface: ModelInterface, shapes: Sequence[Shape]) -> ImageInput | None:
    """`interface` is that of the largest shape, which `try` and `evaluate` use too.

    Raises WorkbenchError if the model's config, or what the user has stated, cannot be followed.
    """
    if not any(len(each.shape or ()) in (3, 4) for each in interface.inputs):
        return None
    from workbench.samples.images import ImageEncoder

    try:
        encoder = ImageEncoder(interface)
    except WorkbenchError as error:
        if isinstance(error, NotReproduced) or any(interface.scaling):
            raise
        return None  # it takes no pictures, or nothing says how to scale them
    name = encoder.info.name
    component = next(shape.component for shape in shapes if shape.sizes[name][-3:] == shapes[-1].sizes[name][-3:])
    return ImageInput(name, encoder.format, component)


def audio_input(interface: ModelInterface, shapes: Sequence[Shape]) -> AudioInput | None:
    """`interface` is that of the largest shape."""
    try:
        if not interface.audio_settings()[0]:
            return None
        from workbench.samples.audio_features import AudioEncoder

        encoder = AudioEncoder(interface)
    except WorkbenchError:  # it takes no sound, or features that cannot be made here
        return None
    name = encoder.info.name
    component = next(shape.component for shape in shapes if shape.sizes[name][-1] == shapes[-1].sizes[name][-1])
    return AudioInput(name, encoder.format, component, tuple(each.name for each in encoder.lengths))


def answers(interface: ModelInterface, labels: int, text: TextInputs | None) -> dict[str, Answer]:
    """`labels` is how many labels there are."""
    if not interface.outputs:
        return {}
    if BOXES_MARK in interface.metadata and set(BOX_OUTPUTS) <= {output.name for output in interface.outputs}:
        return {"boxes": "boxes"}
    main = main_output(interface)
    shape = next(output.shape for output in interface.outputs if output.name == main.name) or ()
    if main.kind == "labels" and labels and (main.scores or len(shape) < 2):
        return {main.name: "indices"}
    if main.kind == "classes" and len(shape) <= 2 and shape[-1:] == (labels,):
        return {main.name: "scores"}
    is_per_token = len(shape) == 3 and shape[:2] == interface.inputs[0].shape
    if main.kind == "classes" and text and is_per_token and _is_causal(interface):
        return {main.name: "next_token"}
    return {}


def _is_causal(interface: ModelInterface) -> bool:
    architectures = str(read_config(interface.folder, "config.json").get("architectures"))
    is_named = "CausalLM" in architectures or "LMHead" in architectures
    return is_named or find_config(interface.folder, "genai_config.json") is not None
