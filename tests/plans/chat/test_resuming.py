"""Joined stages, and chunks that outlive a killed job."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import workbench as api
from tests.plans.chat.folders import LAYOUT
from tests.stages.handoff.toolchains import run_python
from tests.support import DECODERS, workbench
from workbench.base.cache import cache_folder
from workbench.plans.chat import costs
from workbench.plans.chat.earlier_budget import EarlierBudget
from workbench.records.request.request import Request
from workbench.stages.context import open_context
from workbench.targets.chat_layout import Weights
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS

CHAT = DECODERS / "llama-gqa"
OPTIONS = {"window": 16, "memory_budget": 1}
HALT_AFTER_A_CHUNK = """
import json, sys, time, workbench
def halt(event):
    if getattr(event, "stage", "") == "compile" and event.count and event.count.done:
        print("halted", flush=True)
        time.sleep(200)
workbench.compile_model(sys.argv[1], sys.argv[2], verify="none", on_event=halt, **json.loads(sys.argv[3]))
"""


def is_chunk(entry):
    if entry.suffix:  # the kill left it unfinished
        return False
    with zipfile.ZipFile(entry) as archive:
        return any(name.endswith(".bin") for name in archive.namelist())


@pytest.mark.emulator
def test_a_killed_job_compiles_only_the_missing_chunks_and_gives_the_same_files(tmp_path):
    whole = api.compile_model(CHAT, tmp_path / "whole", verify="none", **OPTIONS)
    assert api.clear_kept_chunks() > 0
    arguments = [CHAT, tmp_path / "out", json.dumps(OPTIONS)]
    with subprocess.Popen([sys.executable, "-c", HALT_AFTER_A_CHUNK, *arguments], stdout=subprocess.PIPE) as job:
        assert job.stdout.read(6) == b"halted"
        job.kill()
    kept = {path: path.stat().st_ino for path in cache_folder().iterdir() if is_chunk(path)}
    resumed = api.compile_model(CHAT, tmp_path / "out", verify="none", **OPTIONS)
    assert resumed.files == whole.files
    assert kept
    assert {path: path.stat().st_ino for path in kept} == kept, "a chunk that is compiled again replaces its entry"
    assert sum(map(is_chunk, cache_folder().iterdir())) == 4


@pytest.mark.emulator
def test_joined_chunks_make_five_stages_that_hold_a_conversation(tmp_path):
    report = api.compile_model(CHAT, tmp_path, share_weights=False, **OPTIONS)
    folder = Path(report.output)
    [stages] = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]["pipeline"]
    assert list(stages) == ["lookup", "prompt", "token", "prompt_head", "token_head"]
    assert [name for name, stage in stages.items() if stage.get("is_lm_head")] == ["prompt_head", "token_head"]
    assert stages["token"]["session_options"]["intra_op_num_threads"] == 2
    assert workbench("config", "check", folder).stdout == "No findings.\n"
    assert min(each.cosine for each in api.check_output(folder).models[0].outputs) > 0.999
    with api.Conversation(folder) as talk:
        replies = "".join(talk.ask(text, max_tokens=3).text + "\n" for text in ("Hi", "And?"))
    assert replies.replace("\r", "\n") in run_python(folder, "--max-tokens=3", "Hi", "And?").stdout


@pytest.mark.emulator
def test_the_chosen_budget_is_in_the_command(tmp_path):
    report = api.compile_model(CHAT, tmp_path, window=16, verify="none")
    assert f"--memory-budget {report.request['memory_budget']}" in report.command


def test_the_budget_follows_the_free_memory():
    layers, head = [Weights(67 * 10**6, 38 * 10**6)] * 24, Weights(10**8, 57 * 10**6)
    budgets = [costs.propose_budget(LAYOUT, layers, head, gib * 2**30, 2) for gib in (4, 16, 256)]
    assert [len(costs.pack(LAYOUT, layers, each * 2**20)) for each in budgets] == [12, 4, 1]


def test_an_earlier_budget_is_dropped_when_that_much_memory_is_no_longer_free():
    earlier = EarlierBudget(Request(), CHAT / "model.onnx", TargetChoice(TARGETS["snapdragon-x-elite"]))
    with open_context() as context:
        context.reuse.turn_on()
        for budget, found in ((1, 1), (2**30, None)):
            earlier.keep(context, budget)
            assert earlier.find(context) == found
