"""Find the options that have no effect on a job. Scripts may pass them, so they get a note and not an error."""

from collections.abc import Callable

from workbench.base.files import absolute
from workbench.genai.config.sections import DECODER
from workbench.graph.model.finding import is_genai_folder
from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.edits import EDITS, written_edits
from workbench.records.request.option import Option, Scope
from workbench.records.request.package import KEEP
from workbench.records.request.request import OPTIONS, Request
from workbench.targets.backend import Target
from workbench.targets.registry import BACKENDS, find_target


def makes_package(request: Request) -> bool:
    """Whether the output is a GenAI folder, as opposed to one ONNX model."""
    is_plain = request.edits.exclude_kv_cache or request.package.pipeline
    return bool(request.source) and not is_plain and is_genai_folder(absolute(request.source))


def part_targets(request: Request) -> dict[str, Target]:
    """The parts of a GenAI folder to compile."""
    named = request.package.parts or {DECODER: request.target}
    return {name: find_target(each) for name, each in named.items() if each != KEEP}


def quantizes_chat(target: Target) -> bool:
    return target.backend.chat_layout is not None


def older_sdk(request: Request, target: Target) -> str | None:
    """The release of the target's compiler that the request chooses, if it does."""
    sdk = target.backend.sdk
    return request.get(sdk.name) if sdk and sdk.name in OPTIONS else None


def out_of_scope(request: Request) -> dict[Option, str]:
    """Each option that would have no effect, whether it is set or not, with the reason."""
    job = _Job(request)
    reasons = {option: _RULES[option.scope](job) for option in COMPILE_OPTIONS}
    for backend in BACKENDS.values():
        if backend.sdk and backend.sdk.name in OPTIONS and backend not in job.backends:
            reasons[OPTIONS[backend.sdk.name]] = "the target has another compiler"
    return {option: reason for option, reason in reasons.items() if reason}


def unused_options(request: Request) -> dict[Option, str]:
    """Those that are set and out of scope."""
    reasons = out_of_scope(request)
    return {option: reasons[option] for option in OPTIONS.values() if option in reasons and request.is_set(option)}


def unused_notes(request: Request) -> list[str]:
    return [f"{option.flag} had no effect, since {why}." for option, why in unused_options(request).items()]


def offered_options(request: Request) -> set[Option]:
    """Those to show a control for. One that is set is offered even out of scope, so that it can be reset."""
    hidden = {*out_of_scope(request), *(option for option in OPTIONS.values() if option.form == "advanced_if_set")}
    is_set = {option for option in OPTIONS.values() if request.is_set(option)}
    is_set |= {EDITS[name] for name, value in written_edits(request.edits).items() if value}
    return (set(COMPILE_OPTIONS) - hidden) | is_set


class _Job:
    """A request, with the facts that several rules need."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.is_pipeline = request.package.pipeline
        self.is_package = makes_package(request)
        self.parts = part_targets(request) if self.is_package else {}
        if self.is_package and request.package.parts:
            self.targets = list(self.parts.values())
            self.decoder_targets = [target for name, target in self.parts.items() if name == DECODER]
        else:
            self.targets = self.decoder_targets = [find_target(each) for each in (request.target, *request.also_for)]
        self.backends = {target.backend for target in self.targets}


# A rule says why the options of its scope have no effect on a job. It returns "" if they have one.


def _npu(job: _Job) -> str:
    return "" if any(target.is_npu for target in job.targets) else "the target is the CPU"


def _sdk(job: _Job) -> str:
    compiler = job.request.compiler
    return "a Python or a plugin library is given" if compiler.python or compiler.provider_library else ""


def _external_weights(job: _Job) -> str:
    return "all weights are embedded" if job.request.compiler.weights == "embedded" else ""


def _editing(job: _Job) -> str:
    return "a pipeline takes no edits" if job.is_pipeline else ""


def _generating(job: _Job) -> str:
    return "" if job.is_package or job.is_pipeline else "the output is one ONNX model, not a GenAI package"


def _package(job: _Job) -> str:
    return "the output is a pipeline, not a GenAI package" if job.is_pipeline else _generating(job)


def _decoder(job: _Job) -> str:
    if not job.is_package:
        return _package(job)
    backends = [target.backend for target in job.decoder_targets if target.is_npu]
    if not backends:
        return "no decoder is compiled for an NPU"
    return "the device compiles the decoder" if all(each.stateful_layout for each in backends) else ""


def _graphs(job: _Job) -> str:
    return "" if job.request.edits.more_sizes and not job.is_package else _decoder(job)


def _quantizable(job: _Job) -> str:
    if not job.is_package or any(map(quantizes_chat, job.decoder_targets)):
        return ""
    return "a decoder for this target keeps the weights that it has"


def _quantizing(job: _Job) -> str:
    return _quantizable(job) if job.request.quantization.quantize else "--quantize is not given"


def _judging_text(job: _Job) -> str:
    return _package(job) or _quantizing(job)


def _searching(job: _Job) -> str:
    return "a chat model's bits are chosen in one pass" if job.is_package else _quantizing(job)


def _choosing(job: _Job) -> str:
    return _quantizable(job) if job.request.quantization.quantize == "auto" else "--quantize auto is not given"


def _tunable(job: _Job) -> str:
    return "a GenAI package is not tuned" if job.is_package else _npu(job)


def _tuning(job: _Job) -> str:
    return _tunable(job) if job.request.tuning.tune else "--tune is not given"


def _comparison(job: _Job) -> str:
    verify = job.request.verification.verify
    return f"--verify {verify} compares no numbers" if verify in ("none", "load") else ""


def _inputs(job: _Job) -> str:
    if job.request.data.samples:
        return "--samples is given"
    return "a GenAI decoder is compared on prompts" if job.parts.keys() == {DECODER} else _comparison(job)


def _data(job: _Job) -> str:
    if _comparison(job) and not job.request.quantization.quantize:
        return "nothing is compared or quantized"
    if job.is_package and _quantizing(job):
        return "a GenAI package takes prompts only for quantizing"
    return ""


def _samples(job: _Job) -> str:
    return "" if job.request.data.samples else "--samples is not given"


def _preprocessing(job: _Job) -> str:
    """A plain model's README and sample programs follow these options too."""
    if job.is_package:
        return "a GenAI package is prepared by its own tokenizer"
    return "" if job.request.shipping.handoff and not job.is_pipeline else _samples(job)


def _scaling(job: _Job) -> str:
    steps = (step for step in job.request.edits.steps if step.enabled and not step.is_file)
    if any(step.spec.partition(":")[0].strip() == "image" for step in steps):
        return "the image step scales the pictures"
    return _preprocessing(job)


def _storing(job: _Job) -> str:
    if _comparison(job) or job.is_package or not job.request.shipping.handoff:
        return "no samples are stored"
    return "" if job.request.verification.inputs else _samples(job)


_RULES: dict[Scope, Callable[[_Job], str]] = {
    "any": lambda _: "",
    "npu": _npu,
    "sdk": _sdk,
    "external_weights": _external_weights,
    "editing": _editing,
    "package": _package,
    "generating": _generating,
    "decoder": _decoder,
    "graphs": _graphs,
    "quantizable": _quantizable,
    "quantizing": _quantizing,
    "judging_text": _judging_text,
    "searching": _searching,
    "choosing": _choosing,
    "tunable": _tunable,
    "tuning": _tuning,
    "comparison": _comparison,
    "inputs": _inputs,
    "data": _data,
    "samples": _samples,
    "preprocessing": _preprocessing,
    "scaling": _scaling,
    "storing": _storing,
}
