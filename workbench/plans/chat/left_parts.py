"""Where the parts of a GenAI folder run that a job does not compile."""

from collections.abc import Collection
from pathlib import Path

from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import Section, find_sections
from workbench.graph.model.loading import load_model
from workbench.records.report.report import Part, Placement
from workbench.targets.catalogue import provider_id
from workbench.targets.compiled import CONTEXT_OP


def left_parts(folder: Path, config: ConfigText, compiled: Collection[str]) -> list[Part]:
    sections = find_sections(config).values()
    return [_left_part(folder, each) for each in sections if each.filename and each.name not in compiled]


def _left_part(folder: Path, section: Section) -> Part:
    """One that was compiled earlier holds its partitions. Any other goes to the provider that the config names."""
    model = load_model(folder / str(section.filename).replace("\\", "/"))
    operators = [node.op_type for node in model.graph.all_nodes()]
    partitions = operators.count(CONTEXT_OP)
    found = Placement(cpu_nodes=len(operators) - partitions, partitions=partitions)
    provider = next((name for name in section.providers if provider_id(name) != "cpu"), "CPU")
    runs_on = found.device if partitions else provider
    return Part(section.name, None, runs_on, 0, found.cpu_nodes, partitions, found.share)
