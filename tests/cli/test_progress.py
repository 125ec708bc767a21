import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.models import dense
from tests.support import workbench


def test_a_pipe_gets_a_line_for_each_step_and_json_stays_clean(tmp_path, out):
    done = workbench("compile", dense(tmp_path / "m.onnx"), "-o", out, "--target=cpu", "--json")
    assert json.loads(done.stdout)["status"] == "done"
    for step in ("[2/4 Compile] Compiling", "[3/4 Verify] Verifying", "[4/4 Publish] Publishing"):
        assert f"\nm-cpu: {step}" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="It needs a pseudo-terminal.")
@pytest.mark.parametrize(("encoding", "done", "running"), [("utf-8", "√", "►"), ("cp1252", "+", ">")])
def test_a_terminal_gets_a_live_display(tmp_path, out, encoding, done, running):
    screen, terminal = os.openpty()
    command = ["-m", "workbench", "compile", dense(tmp_path / "m.onnx"), "-o", out, "--target=cpu", "--json"]
    environment, shown = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": encoding}, b""
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        with contextlib.suppress(OSError):  # at the end of the output
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert json.loads(job.stdout.read())["status"] == "done"
    os.close(screen)
    assert f"\rm-cpu  {done} Prepare  {done} Compile  {running} Verify" in shown.decode(encoding)
