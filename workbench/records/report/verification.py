"""All that is said about whether a result's numbers are right: in the verdict, the figure, the items and sections."""

from collections.abc import Iterable, Iterator

from workbench.base.wording import counted, share_text
from workbench.records.report.report import DeviceCheck, ModelCheck, OutputCheck, Report, Verification
from workbench.records.report.sections import Attention, Figure, Section, Table, Tone
from workbench.records.report.stored_request import takes_samples
from workbench.records.report.wording import NO_VALUE, WHERE, cosine_text, format_ms, number_cell
from workbench.records.request.remedy import Remedy

_COMPARE = Remedy("Compare the numbers", "Compare the result's numbers with the original's.", {"verify": "auto"})
_REPAIR = Remedy("Repair it", "Let the app repair wrong nodes.", {"repair": True, "fit": True})
_WHOLE = Remedy("Check the whole output", "Run the whole output, however long that takes.", {"verify": "full"})
_GIVE_SAMPLES = "Give samples of your own to see whether it matters."
_INPUTS = {"generated": "on generated inputs", "given": "on your samples", None: ""}


def is_checked(report: Report) -> bool:
    """Whether the whole result's numbers were compared, and are right."""
    check, later = report.verification, report.device_check
    if later and later.status == "failed":
        return False
    if report.members and not _is_of_first_member(report):
        later = None
    elif report.status == "done" and report.evaluation and report.evaluation.simulated < report.evaluation.samples:
        return True  # the whole ran, on the user's own samples
    if later:
        return not check.unchecked or check.needs == ["full"]
    return check.status == "passed" and bool(check.outputs) and check.method in ("outputs", None)


def _is_of_first_member(report: Report) -> bool:
    """A later run of another variant says nothing of the one that the report describes."""
    later = [each for each in (report.device_check, report.evaluation) if each]
    return all(each.variant == report.members[0].target for each in later)


def verification_tone(report: Report) -> Tone:
    check = report.verification
    if report.device_check and report.device_check.status == "failed":
        return "error"
    if is_checked(report):
        return "warning" if check.warnings else "good"
    return "warning" if check.warnings or check.unchecked or check.method in ("simulated", "nodes") else ""


def lowest_cosine(outputs: Iterable[OutputCheck]) -> float | None:
    return min((each.cosine for each in outputs if each.cosine is not None), default=None)


def wrong_node(report: Report) -> str | None:
    """The node that a failed job blames."""
    check = report.verification
    return (check.first_wrong_node or check.overflow_node) if report.error else None


def wrong_node_sentence(check: Verification) -> str:
    return "Its values overflow half precision." if check.overflow_node else "The NPU computes it wrongly."


def failure_summary(check: Verification) -> str:
    return "Wrong numbers" if check.status == "failed" else "Failed"


def verification_sentences(report: Report) -> list[str]:
    """The verdict's part on verification, and on a later `workbench check`."""
    check, later = report.verification, report.device_check
    if check.status == "not_run" and check.method == "simulated":
        sentences = [_method_sentence(check)]
    elif check.status not in ("passed", "partial"):
        sentences = ["Not verified." if check.level == "none" else f"Not verified: {check.reason}"]
    else:
        sentences = ["Partly checked."] if check.status == "partial" else []
        sentences.append(_method_sentence(check))
        cosine = lowest_cosine(check.outputs)
        if cosine is not None:
            sentences.append(f"Cosine {cosine_text(cosine)}.")
        if check.warnings:
            sentences.append(f"{counted(len(check.warnings), 'warning')} about the numbers.")
        if check.ran_on == "emulator" and not (later and later.ran_on == "device"):
            sentences.append("Not run on a device.")
    if later:
        sentences.append(_device_check_sentence(later))
    return sentences


def _method_sentence(check: Verification) -> str:
    """Which check it was, and on what inputs."""
    where = f" {WHERE[check.ran_on]}" if check.ran_on else ""
    inputs = _inputs_text(check, check.samples)
    if check.method == "simulated" or (check.method == "blocks" and not (check.forms and check.forms.run)):
        simulated = (
            f"The CPU simulated {check.number_format}, with {_inputs_text(check, check.simulated or check.samples)}."
        )
        return simulated if check.ran_on else f"Not run: nothing here can run it. {simulated}"
    if check.method == "blocks" and check.forms:
        return f"{counted(check.forms.run, 'distinct block')} compared{where}, with {inputs}."
    if check.method == "nodes" and check.forms:
        checked = counted(check.forms.run + check.forms.remembered, "operator form")
        skipped = f"; {check.forms.skipped:,} more could not be run" if check.forms.skipped else ""
        return f"{checked} checked one by one{where}, with {inputs}{skipped}."
    if not check.outputs:
        return f"Reloads{where}; no numbers were checked."
    whose = "Outputs"
    if check.one_chip:
        whose = "One chip's outputs"
    elif check.twin:
        whose = "An unshared twin's outputs"
    return f"{whose} compared{where}, with {inputs}." if check.inputs else f"{whose} compared{where}."


def _inputs_text(check: Verification, count: int) -> str:
    if check.inputs == "generated":
        return "generated inputs"
    return f"{count:,} of your samples" if max(count, check.available) > 1 else "your input"


def _simulation_sentence(check: Verification) -> str:
    inputs = counted(check.simulated, "generated input")
    if check.inputs == "given":
        inputs = f"{check.simulated:,} of your {check.available:,} samples" if check.available > 1 else "your input"
    return f"The CPU simulated {check.number_format} on {inputs}."


def _device_check_sentence(found: DeviceCheck) -> str:
    samples = counted(sum(each.samples for each in found.models), "stored sample")
    sentence = f"The check of {samples} {WHERE[found.ran_on]} {found.status}."
    if found.variant:
        sentence += f" The variant {found.variant} ran."
    return f"{sentence} {found.reason}" if found.reason else sentence


def accuracy_figure(report: Report, on_samples: Figure | None) -> Figure:
    """`on_samples` is the agreement on many of the user's samples. It leads unless a check found a fault."""
    check, later = report.verification, report.device_check
    if later and later.status == "failed":
        return _accuracy("Wrong", f"Stored samples {WHERE[later.ran_on]}", "error")
    if later and check.method == "simulated":
        return _accuracy("Matches", f"Stored samples {WHERE[later.ran_on]}", "good")
    if check.status == "failed":
        return _compared_figure(check, "error")
    if on_samples:
        return on_samples
    if is_checked(report):
        return _compared_figure(check, verification_tone(report))
    if check.outputs:
        compared = _compared_figure(check, "warning")
        return _accuracy("Partly checked", f"{compared.value}. {compared.detail}", "warning")
    if check.method in ("blocks", "nodes") and check.forms and check.forms.run + check.forms.remembered:
        what = "Blocks" if check.method == "blocks" else "Single operators"
        return _accuracy("Partly checked", f"{what} match. The whole was not run", "warning")
    if check.method in ("simulated", "blocks"):
        return _accuracy("Not checked", "Only simulated on the CPU", "warning")
    if check.status in ("passed", "partial") and check.ran_on:
        return _accuracy("Not checked", f"It loads {WHERE[check.ran_on]}. No numbers were compared")
    return _accuracy("Not checked", "It was not run")


def _compared_figure(check: Verification, tone: Tone) -> Figure:
    how = "Checked"
    cosine = lowest_cosine(check.outputs)
    if cosine is not None:
        value, how = cosine_text(cosine), "Lowest cosine"
    elif check.status == "failed":
        value = "Wrong"
    else:
        value = "Differs" if any(each.problem for each in check.outputs) else "Matches"
    where = WHERE[check.ran_on] if check.ran_on else ""
    return _accuracy(value, ", ".join(filter(None, [how, _INPUTS[check.inputs], where])), tone)


def _accuracy(value: str, detail: str, tone: Tone = "") -> Figure:
    return Figure("accuracy", "Accuracy", value, detail, tone)


def wrong_number_items(report: Report) -> Iterator[Attention]:
    check = report.verification
    if node := wrong_node(report):
        options, remedy = report.request or {}, _REPAIR
        if options.get("repair", True) and options.get("fit", True):
            kept = [*options.get("keep_on_cpu", ()), node]
            remedy = Remedy("Keep it on the CPU", "Keep that node on the CPU.", {"keep_on_cpu": kept})
        title = "A value overflows half precision" if check.overflow_node else "A node is computed wrongly"
        yield Attention(title, f"The first such node is “{node}”.", "error", remedy, node)
    for warning in check.warnings:
        yield Attention("The numbers need a look", warning, node=check.overflow_node)


def unchecked_items(report: Report) -> Iterator[Attention]:
    if report.status != "done" or is_checked(report):
        return
    check = report.verification
    if check.unchecked:
        remedy = _WHOLE if "full" in check.needs else None
        asks = "samples" in check.needs and takes_samples(report)
        advice = _GIVE_SAMPLES if asks else ""
        title, text = "The numbers are only partly checked", " ".join(check.unchecked)
        yield Attention(title, text, "warning", remedy, check.overflow_node, advice, asks_for_samples=asks)
        return
    text = "A compiler can accept a model and still compute it wrongly."
    if check.reason and check.status != "passed" and check.level != "none":
        text = check.reason
    asked = report.request.get("verify") if report.request else "load"
    was_declined = check.level != "full" and asked in ("none", "load")
    yield Attention("The numbers were not checked", text, "", _COMPARE if was_declined else None)


def verification_section(report: Report) -> Section | None:
    check = report.verification
    if check.status == "not_run" and check.method != "simulated":
        return None
    lead, lines = [], []
    if check.status != "failed" or check.outputs or check.forms:
        lead.append(_method_sentence(check))
    if check.ran_on == "emulator":
        lead.append("It was not run on a device.")
    if check.simulated and check.method in ("outputs", "blocks"):
        lines.append(_simulation_sentence(check))
    if check.one_chip:
        lines.append("The same graph was compiled for the older chip alone, and that build was checked.")
    elif check.twin:
        lines.append("The emulator cannot run shared weights, so a twin without them ran in the output's place.")
    headline = report.error.message if report.error else ""
    problems = [f"{output.name}: {output.problem}" for output in check.outputs if output.problem]
    lines += [line for line in (check.reason, *problems) if line and line not in headline]
    headers = "Output", "Cosine", "Largest difference", "Top-1 agreement", "Result"
    table = Table(headers, list(map(_output_row, check.outputs)), {1, 2, 3}) if check.outputs else None
    return Section("verification", "Verification", lines, table, lead=" ".join(lead), in_terminal=True)


def _output_row(output: OutputCheck) -> tuple[str, ...]:
    return (
        output.name,
        number_cell(output.cosine, ".6f"),
        number_cell(output.max_abs_diff, ".3g"),
        NO_VALUE if output.top1_agreement is None else share_text(output.top1_agreement),
        "Fails" if output.problem else "Passes",
    )


def device_check_section(found: DeviceCheck) -> Section:
    headers = "Model", "Cosine", "Load time", "Median", "95th percentile"
    table = Table(headers, list(map(_model_row, found.models)), {1, 2, 3, 4}) if found.models else None
    return Section("check", f"Check of {found.created[:10]}", found.notes, table, lead=_device_check_sentence(found))


def _model_row(model: ModelCheck) -> tuple[str, ...]:
    times = [NO_VALUE] * 3
    if timing := model.timing:
        times = [format_ms(ms) for ms in (timing.load_ms, timing.median_ms, timing.p95_ms)]
    return model.file, number_cell(lowest_cosine(model.outputs), ".6f"), *times
