"""Fill the staging folder with a whole GenAI folder."""

from pathlib import Path

from workbench.compile.package.carried import carried_files, copy_carried
from workbench.compile.package.parts import chosen_parts, compile_part, merge
from workbench.compile.package.pipeline import Pipeline
from workbench.compile.package.resources import require_disk
from workbench.compile.package.usage import usage_lines
from workbench.compile.package.verify import Built, verify_package
from workbench.compile.run import Run
from workbench.compile.single import judge_placement
from workbench.errors import UsageError
from workbench.files import absolute, shown
from workbench.genai.config.sections import DECODER, find_sections
from workbench.genai.config.storage import config_file, read_config
from workbench.genai.package.layout import Layout
from workbench.genai.package.lengths import Lengths
from workbench.genai.package.loading import whole_number
from workbench.model.finding import GENAI_CONFIG


def build_package(run: Run) -> Path:
    """Fill the staging folder and the report. Returns the folder."""
    request, report = run.request, run.report
    folder = absolute(request.source)
    config = read_config(config_file(folder))
    if any(step.enabled for step in request.edits.steps):
        raise UsageError(
            "Steps cannot be added to a GenAI folder: the runtime feeds and reads its models itself.",
            "Remove the steps, or add --exclude-kv-cache to get a plain ONNX model that has them.",
        )
    targets = chosen_parts(request, folder, config)
    pipeline = (
        Pipeline(run, folder, config, targets[DECODER]) if DECODER in targets and targets[DECODER].is_npu else None
    )
    carried = run.compute(lambda: carried_files(folder, targets))
    require_disk(run, carried.values(), pipeline.disk_bytes if pipeline else 0)

    layout = Layout(config)
    built = Built(folder, config, layout, pipeline)
    layout.carry_over(targets)
    for name, target in targets.items():
        if name == DECODER and pipeline:
            placement, built.runners[name] = pipeline.build(run.staging.output, layout)
        else:
            built.parts.append(part := compile_part(run, folder, find_sections(config)[name], target, layout))
            placement, built.runners[name] = part.placement, part.runner
        merge(report.placement, placement, prefix="" if name == DECODER or len(targets) == 1 else f"{name}: ")
        judge_placement(run, placement, target)
    if request.context_length and not pipeline:
        layout.use_context_length(Lengths(whole_number(config, "context_length"), 0).allowed(request.context_length))
    if unused := [name for name in request.edits.dims if name not in report.dims]:
        run.note(f"No dimension {', '.join(unused)} was fixed: a decoder's are --window and --context-length.")
    for note in layout.notes:
        run.note(note)

    (run.staging.output / GENAI_CONFIG).write_bytes(layout.config.text.encode())
    copy_carried(run, carried)
    report.usage = usage_lines(shown(run.destination), targets.values(), text_only=DECODER in targets)
    if request.verify != "none":
        report.verification = verify_package(run, built)
    return run.staging.output
