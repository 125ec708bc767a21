"""Joined stages, and chunks that outlive a killed job."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import workbench as api
from tests.plans.chat.folders import LAYOUT
from tests.stages.handoff.toolchains import run_python
from tests.support import DECODERS, workbench
from workbench.plans.chat import costs, kept_chunks
from workbench.targets.chat_layout import Weights

CHAT = DECODERS / "llama-gqa"
OPTIONS = {"window": 16, "memory_budget": 1}


@pytest.mark.emulator
def test_a_killed_job_compiles_only_the_missing_chunks_and_gives_the_same_files(tmp_path):
    whole = api.compile_model(CHAT, tmp_path / "whole", verify="none", **OPTIONS)
    assert kept_chunks.kept_chunk_bytes() == 0
    command = ["-m", "workbench", "compile", CHAT, "-o", tmp_path / "out", "--window=16", "--memory-budget=1"]
    with psutil.Popen([sys.executable, *map(str, command), "--verify=none"], stderr=subprocess.DEVNULL) as job:
        while not (kept := list(kept_chunks.chunks_folder().glob("*/*/????????????????/chunk.json"))):
            assert job.poll() is None
            time.sleep(0.02)
        job.kill()
    events = []
    resumed = api.compile_model(CHAT, tmp_path / "out", verify="none", on_event=events.append, **OPTIONS)
    compiled = {each.detail.partition(",")[0] for each in events if getattr(each, "stage", "") == "compile"}
    assert "chunk 1 of 4" not in compiled
    assert "chunk 4 of 4" in compiled
    assert len(compiled) <= 4 - len(kept)
    assert resumed.files == whole.files
    assert api.clear_kept_chunks() == 0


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


def test_kept_chunks_are_bounded_and_the_oldest_go_first(monkeypatch):
    monkeypatch.setattr(kept_chunks, "MAX_KEPT_CHUNK_BYTES", 25)
    for name in ("old", "new"):
        (folder := kept_chunks.chunks_folder() / name).mkdir(parents=True)
        (folder / "binary").write_bytes(bytes(10))
        time.sleep(0.02)
    assert kept_chunks.make_room(10, folder.with_name("next"))
    assert [each.name for each in kept_chunks.chunks_folder().iterdir()] == ["new"]
    assert not kept_chunks.make_room(20, folder)
    assert workbench("cache", "--clear").stdout == "Freed 10 B.\n"
