"""Find the options that have no effect on a job. Scripts may pass them, so they get a note and not an error."""

from workbench.base.files import absolute
from workbench.genai.config.sections import DECODER
from workbench.graph.model.finding import is_genai_folder
from workbench.records.request.option import Option, Scope
from workbench.records.request.request import OPTIONS, Request
from workbench.targets.backend import Target
from workbench.targets.registry import BACKENDS, find_target


def makes_package(request: Request) -> bool:
    """Whether the output is a GenAI folder, as opposed to one ONNX model."""
    is_plain = request.edits.exclude_kv_cache or request.package.pipeline
    return bool(request.source) and not is_plain and is_genai_folder(absolute(request.source))


def part_targets(request: Request) -> dict[str, Target]:
    """The parts of a GenAI folder to compile."""
    return {name: find_target(each) for name, each in (request.package.parts or {DECODER: request.target}).items()}


def older_sdk(request: Request, target: Target) -> str | None:
    """The release of the target's compiler that the request chooses, if it does."""
    sdk = target.backend.sdk
    return request.get(sdk.name) if sdk and sdk.name in OPTIONS else None


def unused_options(request: Request) -> dict[Option, str]:
    """Each that is set and has no effect, with the reason."""
    reasons = out_of_scope(request)
    given = [option for option in OPTIONS.values() if request.get(option.name) != option.default]
    unused = {option: reasons[option.scope] for option in given if option.scope in reasons}
    if request.shipping.handoff and "model" not in reasons:  # the README and the sample programs follow these
        for name in ("preprocessor", "pixel_order", "output_kind"):
            unused.pop(OPTIONS[name], None)
    if OPTIONS["inputs"] in given and makes_package(request) and part_targets(request).keys() == {DECODER}:
        unused[OPTIONS["inputs"]] = "a GenAI decoder is compared on prompts"
    if OPTIONS["inputs"] in given and request.data.samples:
        unused[OPTIONS["inputs"]] = "--samples is given"
    backends = {find_target(each).backend for each in (request.target, *request.also_for)}
    for backend in BACKENDS.values():
        option = OPTIONS.get(backend.sdk.name) if backend.sdk else None
        if option not in given:
            continue
        if request.compiler.python or request.compiler.provider_library:
            unused[option] = "a Python or a plugin library is given"
        elif backend not in backends:
            unused[option] = "the target has another compiler"
    if OPTIONS["weights_threshold"] in given and request.compiler.weights == "embedded":
        unused[OPTIONS["weights_threshold"]] = "all weights are embedded"
    return unused


def unused_notes(request: Request) -> list[str]:
    return [f"{option.flag} had no effect, since {why}." for option, why in unused_options(request).items()]


def out_of_scope(request: Request) -> dict[Scope, str]:
    reasons: dict[Scope, str] = {}
    targets = [find_target(each) for each in (request.target, *request.also_for)]
    if request.package.pipeline:
        reasons["package"] = reasons["decoder"] = "the output is a pipeline, not a GenAI package"
        reasons["model"] = reasons["quantizing"] = reasons["choosing"] = "a pipeline keeps its precision"
    elif not makes_package(request):
        one_model = "the output is one ONNX model, not a GenAI package"
        reasons["package"] = reasons["decoder"] = reasons["generating"] = one_model
    else:
        reasons["model"] = reasons["data"] = "a GenAI package keeps its precision, and is checked on prompts"
        parts = part_targets(request)
        targets = list(parts.values()) if request.package.parts else targets
        decoder_targets = [parts[DECODER]] if request.package.parts and DECODER in parts else targets
        if DECODER not in parts or not any(target.is_npu for target in decoder_targets):
            reasons["decoder"] = "no decoder is compiled for an NPU"
    if "decoder" in reasons and (makes_package(request) or not request.edits.more_sizes):
        reasons["graphs"] = reasons["decoder"]
    if not any(target.is_npu for target in targets):
        reasons["npu"] = "the target is the CPU"
    if request.verification.verify in ("none", "load"):
        reasons["comparison"] = f"--verify {request.verification.verify} compares no numbers"
        if not request.quantization.quantize:
            reasons["data"] = "nothing is compared or quantized"
    if request.quantization.quantize != "auto":
        reasons["choosing"] = "--quantize auto is not given"
    if not request.quantization.quantize:
        reasons["quantizing"] = "--quantize is not given"
    if not request.data.samples:
        reasons["samples"] = "--samples is not given"
    if "comparison" in reasons or "data" in reasons or not request.shipping.handoff:
        reasons["storing"] = "no samples are stored"
    elif not (request.data.samples or request.verification.inputs):
        reasons["storing"] = "--samples is not given"
    if not request.overwrite:
        reasons["replacing"] = "--overwrite is not given"
    return reasons
