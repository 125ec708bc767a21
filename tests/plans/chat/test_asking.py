"""Asking a folder, from Python and the command line."""

import re
import subprocess
import sys
import threading

import psutil
import pytest

from tests.plans.chat.folders import copy_of
from tests.support import DECODERS, workbench
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.genai.config.consent import NeedsConsent
from workbench.plans.asking import ask
from workbench.plans.chat.conversation import ContextFull, Conversation

CHAT = DECODERS / "llama-gqa"


def test_the_reply_streams_token_by_token_and_writes_nothing_into_the_folder(tmp_path):
    def change(config):
        config["model"]["decoder"]["session_options"]["enable_profiling"] = "profile"

    folder, pieces = copy_of("llama-gqa", tmp_path / "chät", change), []
    before = sorted(folder.iterdir())
    assert ask(folder, "Once upon", max_tokens=5, on_text=pieces.append) == "".join(pieces)
    assert len(pieces) == 5
    assert sorted(folder.iterdir()) == before


def test_the_prompt_goes_through_the_chat_template(tmp_path):
    folder = copy_of("llama-gqa", tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("Q: {{ messages[0]['content'] }} A:")
    assert ask(folder, "why", max_tokens=8) == ask(CHAT, "Q: why A:", max_tokens=8) != ask(CHAT, "why", max_tokens=8)


def test_cancelling_ends_the_worker():
    cancel, before = threading.Event(), set(psutil.Process().children())
    with pytest.raises(Cancelled):
        ask(CHAT, "Once upon", on_text=lambda _: cancel.set(), cancel=cancel)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    "options",
    [{"custom_ops_library": "ops.so"}, {"provider_options": [{"qnn": {"backend_path": "./ops.so"}}]}]
    + [{"provider_options": [{"qnn": {key: "ops.so"}}]} for key in ("op_packages", "qnn_saver_path")],
)
def test_a_library_that_the_config_names_needs_consent(tmp_path, options):
    folder = copy_of("llama-gqa", tmp_path / "chat", lambda c: c["model"]["decoder"].update(session_options=options))
    with pytest.raises(NeedsConsent, match=r"ops\.so"):
        ask(folder, "Hello")


def test_a_prompt_that_fills_the_context_is_refused():
    with pytest.raises(WorkbenchError, match="200 tokens, which leaves no room in a context of 128"):
        ask(CHAT, "a" * 200)


def test_the_command_prints_the_reply():
    done = workbench("ask", CHAT, "Once upon", "--max-tokens", "6")
    assert done.returncode == 0
    assert done.stdout.strip()
    assert workbench("ask", CHAT, " ").returncode == 2


def chatting(tmp_path):
    folder = copy_of("llama-gqa", tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}a:")
    return folder


def test_each_turn_is_given_the_system_prompt_and_all_earlier_turns(tmp_path):
    with Conversation(chatting(tmp_path), system="Be brief") as conversation:
        first, second = (conversation.ask(prompt, max_tokens=4) for prompt in ("Hi", "Why"))
    assert [each["content"] for each in conversation.messages] == ["Hi", first.text, "Why", second.text]
    spelt_out = f"system:Be brief;user:Hi;assistant:{first.text};user:Why;a:"
    assert second.text == ask(CHAT, spelt_out, max_tokens=4)
    assert (second.tokens, second.ended, second.context_used) == (4, "max_tokens", len(spelt_out.encode()) + 4)
    assert second.first_token_seconds > 0 and second.tokens_per_second > 0


def test_a_full_context_is_said_and_the_conversation_stays_as_it_was():
    with Conversation(CHAT) as conversation:
        reply = conversation.ask("a" * 125)
        assert (reply.ended, reply.tokens) == ("context", 3) and "context is full" in reply.remarks[0]
        with pytest.raises(ContextFull, match="Start a new conversation"):
            conversation.ask("more")
        assert len(conversation.messages) == 2


def test_a_system_prompt_that_the_template_leaves_out_gets_a_note(tmp_path):
    folder = chatting(tmp_path)
    (folder / "chat_template.jinja").write_text("{{ messages[-1].content }}")
    with Conversation(folder, system="Be brief") as conversation:
        assert "system prompt had no effect" in conversation.ask("Hi", max_tokens=1).notes[0]


def test_the_command_holds_a_conversation_on_its_standard_input_beside_another_folder(tmp_path):
    folder = chatting(tmp_path)
    command = [sys.executable, "-m", "workbench", "ask", folder, "--beside", CHAT, "--system", "S", "--max-tokens", "3"]
    done = subprocess.run(command, input=b"\xef\xbb\xbfHi\r\n\r\nWhy\n/new\nHi\n", capture_output=True, check=True)
    used = [int(each) for each in re.findall(rb"tokens/s, context (\d+) of 128", done.stderr)]
    assert used[:2] == used[4:] == [len("system:S;user:Hi;a:") + 3, len("S\nHi") + 3] and used[2] > used[0]
    assert done.stdout.count(b"[chat]") == done.stdout.count(b"[llama-gqa]") == 3
    assert b"tokens/s" not in done.stdout
