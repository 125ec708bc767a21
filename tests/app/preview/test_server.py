"""The preview for the system browser."""

import contextlib
import http.client
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import psutil
import pytest

from tests.app.preview.browsing import FILLS, NO_MARKUP, SELECTED
from tests.app.preview.models import REFUSED
from tests.support import workbench
from workbench.app.preview.opening import preview_model
from workbench.base.errors import WorkbenchError


def get(url, **headers):
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc)) as connection:
        connection.request("GET", parts.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture(scope="module")
def preview(mixed_job, tmp_path_factory):
    moved = shutil.copytree(Path(mixed_job[1].output).parent, tmp_path_factory.mktemp("moved") / "output")
    with preview_model(moved, open_browser=False) as preview:
        yield preview


def test_it_listens_on_loopback_and_serves_only_its_table_behind_its_token(preview):
    address = urlsplit(preview.url)
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
    assert [ip for ip, port in listening if port == address.port] == ["127.0.0.1"]
    token = address.path.split("/")[1]
    assert len(token) >= 32
    assert get(preview.url)[0] == 200
    assert get(preview.url, Host="example.invalid")[0] == 404
    for path in ("/", "/browser.html", f"/{token[:-1]}/mixed_job.json", f"/{token}/../view.js", f"/{token}/server.py"):
        assert get(f"http://{address.netloc}{path}")[0] == 404


def test_a_browser_gets_the_colours_the_list_and_the_views(preview, mixed_job):
    pytest.importorskip("PySide6.QtWebEngineCore", reason="needs Qt WebEngine", exc_type=ImportError)
    details = "document.getElementById('workbench-details').textContent"
    views = "document.querySelector('#workbench-tools select')"
    title = "document.querySelector('#node-name-project .node-item-type')"
    steps = [
        f"window.viewer?.drawn && {FILLS}",
        f"(document.querySelector('#workbench-list summary').click(), {SELECTED}[0])",
        f"{NO_MARKUP} && {details}",
        f"({title}.dispatchEvent(new MouseEvent('click')), {details})",
        f"({views}.selectedIndex = 1, {views}.onchange(), true)",
        "document.getElementById('canvas')?.textContent.includes('EPContext')",
    ]
    command = [sys.executable, Path(__file__).with_name("plain_browser.py"), preview.url, *steps]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    fills, selected, explained, clicked, *_ = map(json.loads, result.stdout.splitlines())
    assert fills["project"] == fills["last"] != fills[REFUSED]
    assert selected == REFUSED
    assert explained.startswith(f"{REFUSED}Runs on the CPU.{mixed_job[1].placement.fallbacks[0].reason}")
    assert clicked == "projectRuns on the NPU."


def test_the_command_serves_the_edited_model_until_it_is_interrupted(mixed_job):
    command = [
        sys.executable,
        "-m",
        "workbench",
        "preview",
        mixed_job[0].source,
        "--dim",
        "batch_size=3",
        "--no-browser",
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its child
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            first = json.loads(get(urljoin(url, "job.json"))[1])["views"][0]
            assert first["label"] == "Edited"
            assert "batch_size=3" in json.loads(get(urljoin(url, f"{first['key']}.json"))[1])["note"]
            if sys.platform != "win32":
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
        finally:
            process.kill()


def test_bad_input_is_refused_before_anything_is_served(mixed_job, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    result = workbench("preview", tmp_path / "notes.onnx", "--no-browser")
    assert (result.returncode, result.stdout) == (1, "")
    assert "notes.onnx" in result.stderr
    assert "Traceback" not in result.stderr
    with pytest.raises(WorkbenchError, match="The dimensions are: batch_size"):
        preview_model(mixed_job[0].source, dims={"batch": 1}, open_browser=False)
