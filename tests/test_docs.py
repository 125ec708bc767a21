"""The manual's examples run, its links lead somewhere, and it covers the whole interface."""

import re
import shlex
import shutil
import subprocess
import sys

import click
import msgspec
import pytest

import workbench as api
from tests.support import DATA, DECODERS, ROOT
from tests.surface import documented
from workbench.base import limits
from workbench.cli.main import workbench as command_line
from workbench.graph.model.sample import write_sample
from workbench.records.report.report import Fallback, OutputCheck, Placement, Report, Verification
from workbench.records.request.recipe import parse_recipe

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page: page.read_text("utf-8") for page in PAGES}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    for language, code in BLOCK.findall(TEXT[page]):
        if language == "python":
            yield ["-c", code]
        elif language == "sh":
            yield from (["-m", *shlex.split(line)] for line in code.splitlines() if line.startswith("workbench "))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXT[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def page_named(name):
    return TEXT[ROOT / "docs" / name]


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    write_sample(tmp_path).rename(tmp_path / "model.onnx")
    shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    for arguments in examples(page):
        result = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, timeout=240)
        assert result.returncode == 0, (arguments, result.stderr.decode(errors="replace"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", TEXT[page])):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_command_and_compile_option_is_described():
    context = click.Context(command_line)
    wanted = [f"workbench {name}" for name in command_line.list_commands(context)]
    parameters = command_line.get_command(context, "compile").params
    wanted += [flag for each in parameters for flag in each.opts if flag.startswith("-")]
    assert [each for each in wanted if each not in page_named("command-line.md")] == []


def test_every_public_name_and_report_field_is_described():
    assert [name for name in api.__all__ if f"`{name}" not in page_named("python.md")] == []
    records = (Report, Placement, Fallback, Verification, OutputCheck)
    fields = [field.name for record in records for field in msgspec.structs.fields(record)]
    assert [name for name in fields if f"`{name}`" not in page_named("formats.md")] == []


def test_what_a_release_documented_stays_documented():
    released = set((DATA / "released.txt").read_text().splitlines())
    assert sorted(released - documented(released)) == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in TEXT[ROOT / "README.md"]] == []


def test_the_example_recipe_is_one(tmp_path):
    [example] = [code for language, code in BLOCK.findall(page_named("formats.md")) if language == "json"]
    assert parse_recipe(example.encode(), tmp_path / "r.json").edits.dims == {"batch_size": 2}


LIMITS_IN_ROW = {
    "Nodes in a model": ["MAX_NODES"],
    "Nodes in a drawn graph": ["MAX_DRAWN_NODES"],
    "Subgraphs inside subgraphs": ["MAX_SUBGRAPH_DEPTH"],
    "Files and folders in a dropped folder": ["MAX_FOLDER_ENTRIES", "MAX_FOLDER_DEPTH"],
    "A config, a recipe or a model in text": ["MAX_TEXT_BYTES"],
    "Nesting in a GenAI config": ["MAX_JSON_DEPTH"],
    "A dimension": ["MAX_DIMENSION"],
    "Shapes in one output": ["MAX_SHAPES"],
    "Entries in [the cache](guide.md#the-cache)": ["MAX_CACHE_ENTRIES"],
    "Tokens in a fixed-size KV cache": ["MAX_FIXED_CACHE_TOKENS"],
    "One table of values by position, for such a cache": ["MAX_POSITION_TABLE_BYTES"],
    "Samples in a file or a folder": ["MAX_SAMPLES"],
    "A line of a text sample file": ["MAX_SAMPLE_CHARACTERS"],
    "A file of COCO's labels": ["MAX_ANNOTATION_BYTES"],
    "A sample picture": ["MAX_IMAGE_PIXELS"],
    "The part of a recording that a model takes": ["MAX_AUDIO_SECONDS"],
}


def numbers_in(cell):
    found = re.findall(r"(\d[\d,]*)( MiB)?", cell)
    return [int(digits.replace(",", "")) * (2**20 if unit else 1) for digits, unit in found]


def test_each_limit_is_stated_in_its_own_row():
    """tests/base/test_limits.py shows that each is enforced."""
    rows = re.findall(r"^\| (.+?) \| (\d.*?) \|", page_named("troubleshooting.md"), re.MULTILINE)
    stated = {what: numbers_in(cell) for what, cell in rows}
    assert stated == {what: [getattr(limits, name) for name in names] for what, names in LIMITS_IN_ROW.items()}
    assert {name for names in LIMITS_IN_ROW.values() for name in names} == set(filter(str.isupper, vars(limits)))
