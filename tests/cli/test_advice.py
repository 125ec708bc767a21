"""Every command and option that a message advises exists, and can be pasted."""

import ast
import re
import shlex
import sys
import wave

import click
import pytest

import workbench as api
from tests.support import ROOT, workbench, write_model
from workbench.cli.main import workbench as root
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.request.remedy import Remedy

FILLED_IN = "VALUE"
COMMAND = re.compile(r"(?<![\w./-])workbench ([a-z][^`\n]*)")
FLAG = re.compile(r"(?<![\w-])(--[a-z][a-z-]*[a-z])(?![\w-])")
OTHER_PROGRAMS = re.compile(r"pip install|--force-reinstall|--disable-|--no-pings|--host-resolver")

posix_quoting = pytest.mark.skipif(sys.platform == "win32", reason="reads the advice as a POSIX shell does")


def texts_in(node):
    """Its sentences, with a stand-in for what is filled in. Of docstrings, only the commands' help reaches users."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else FILLED_IN for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        is_command = any("command" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))
        for child in ast.iter_child_nodes(node):
            is_docstring = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
            is_pattern = isinstance(child, ast.Call) and ast.unparse(child.func).startswith("re.")
            if not is_pattern and (not is_docstring or is_command):
                yield from texts_in(child)


def messages():
    for path in (ROOT / "workbench").rglob("*.py"):
        texts = texts_in(ast.parse(path.read_text("utf-8")))
        yield from ((path.name, text) for text in texts if " " in text and not OTHER_PROGRAMS.search(text))
    for path in (ROOT / "resources").rglob("*.jinja"):
        yield from ((path.name, text) for text in re.findall(r"`workbench [^`]*`", path.read_text("utf-8")))


def options_of(command):
    return {flag: option for option in command.params for flag in (*option.opts, *option.secondary_opts)}


def commands_under(command):
    yield command
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands_under(command.get_command(None, name))


def faults_in(text, known):
    for found in COMMAND.finditer(text):
        command, words = root, found[1].replace(". ", " ").rstrip(".").split()
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z]+", words[0]):
            if (command := command.get_command(None, words.pop(0))) is None:
                yield f"no such command: {found[0]}"
                return
        yield from (f"no such option: {found[0]}" for flag in FLAG.findall(found[1]) if flag not in options_of(command))
    for flag in FLAG.findall(text):
        if flag not in known and flag != "--help":
            yield f"no command has {flag}"


def test_every_advised_command_and_option_exists():
    known = {flag for command in commands_under(root) for flag in options_of(command)}
    for wrong in ("`workbench config check --fix` corrects it.", "Run: workbench config mend", "Add --quantise auto."):
        assert list(faults_in(wrong, known))
    found = list(messages())
    assert sum(bool(COMMAND.search(text)) for _, text in found) > 20
    assert [f"{file}: {fault}" for file, text in found for fault in faults_in(text, known)] == []


@posix_quoting
def test_a_remedy_quotes_names():
    name = "it's a $node"
    remedy = Remedy("", "", {"keep_on_cpu": [name]}, Edits(steps=(Step("post", f"select:{name}"),)))
    words = shlex.split(remedy.on_the_command_line().partition(": ")[2])
    assert words == ["--post", f"select:{name}", "--keep-on-cpu", name]


@posix_quoting
def test_a_dimensions_name_is_quoted(tmp_path):
    model = write_model(tmp_path / "m.onnx", 'g (float[2, "my $size", 3] x) => (float[] y) { y = Relu(x) }')
    with pytest.raises(api.WorkbenchError) as caught:
        api.compile_model(model, tmp_path, target="snapdragon-x-elite")
    assert caught.value.advice.endswith("--dim 'my $size=N'")


def test_an_option_of_another_command_is_advised_with_that_command(tmp_path):
    graph = "g (float[1, samples] audio, float gain) => (float[1, samples] y) { y = Mul(audio, gain) }"
    model = write_model(tmp_path / "m.onnx", graph)
    (tmp_path / "preprocessor_config.json").write_text('{"sampling_rate": 16000}')
    with wave.open(str(tmp_path / "a.wav"), "wb") as recording:
        recording.setparams((1, 2, 16000, 0, "NONE", ""))
        recording.writeframes(bytes(3200))
    advice = workbench("try", model, "--file", tmp_path / "a.wav").stderr
    assert "--pre is an option of `workbench compile`" in advice
