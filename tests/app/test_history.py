"""The stored history: its format, kills, two writers, and many results."""

import json
import subprocess
import sys
import time

import pytest

from tests.support import DATA
from workbench.app.workspace.finding import restore
from workbench.app.workspace.history import History
from workbench.app.workspace.result import Result
from workbench.base.settings import home
from workbench.base.shell import quote_for_powershell
from workbench.records.request.command import command_arguments
from workbench.records.request.recipe import read_recipe
from workbench.records.request.stored_command import request_in

WRITER = """
import sys
from workbench.app.workspace.history import History
from workbench.app.workspace.result import Result
history = History()
while True:
    for number in range(50):
        history.keep_result(Result(model="m", folder=f"{sys.argv[1]}{number}", summary="x" * 50_000))
    history.flush()
    print(flush=True)
"""


def test_two_writers_lose_nothing_even_when_they_are_killed_in_a_write():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.PIPE) for name in "ab"]
    for writer in writers:
        writer.stdout.readline()
    time.sleep(0.02)
    for writer in writers:
        writer.kill()
        writer.communicate()
    results = History().results()
    assert (len(results), {len(each.summary) for each in results}) == (100, {50_000})


def test_a_file_of_a_later_format_or_a_damaged_one_is_passed_over_and_kept():
    (history := History()).keep_result(Result(model="m", folder="f"))
    history.flush()
    [file] = (home() / "history" / "results").iterdir()
    stored = json.loads(file.read_text())
    (later := file.with_name("later.json")).write_text(json.dumps(stored | {"format": 2}))
    file.with_name("damaged.json").write_text('{"format": 1, "mod')
    assert (stored["format"], len(history.results()), later.exists()) == (1, 1, True)


def test_the_first_format_of_the_history_opens(monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(DATA / "format-1"))
    found = restore(History())
    assert [model.request.edits.dims for model in found.models] == [{"batch": 4}]
    assert [(each.summary, each.is_missing) for each in found.results] == [("1.00000 · 49.0 KiB", True)]


@pytest.mark.parametrize("source", ["C:\\my models\\it's.onnx", "\\\\server\\share\\m.onnx"])
def test_a_job_is_read_back_from_a_command_for_powershell(source):
    request = read_recipe(DATA / "format-1" / "job.recipe.json")
    request = request.replace(source=source, edits=request.edits.in_effect(), overwrite=True)
    assert request_in(" ".join(["workbench", *map(quote_for_powershell, command_arguments(request))])) == request
