"""The installer's Python can install what the app asks for."""

import re
import zipfile

import pytest

from installer.layout import PROJECT, PYTHON_VERSION
from installer.requirements import require_wheels, requirement_sets
from installer.tools import Failure
from tests.installer.test_building import needs
from workbench.app.hub.exporters import EXPORTERS


@pytest.mark.parametrize("exporter", EXPORTERS, ids=lambda exporter: exporter.folder_name)
def test_each_exporter_runs_on_the_installers_python_and_is_checked(exporter):
    python = tuple(map(int, PYTHON_VERSION.split(".")))
    assert python <= (exporter.newest_python or python)
    assert exporter.requirements in requirement_sets().values()


@pytest.mark.parametrize("workflow", ["installer.yml", "tests.yml"])
def test_the_workflows_use_the_installers_python(workflow):
    path = PROJECT / ".github" / "workflows" / workflow
    if not path.exists():
        pytest.skip("This copy of the project has no workflows.")
    assert set(re.findall(r'python-version: "(.+?)"', path.read_text())) == {PYTHON_VERSION}


def test_a_requirement_needs_a_wheel_for_that_python_and_for_windows(tmp_path, monkeypatch):
    needs("uv")
    ours = f"cp{PYTHON_VERSION.replace('.', '')}"
    tags = {"fits": f"{ours}-{ours}-win_amd64", "old": "cp39-cp39-win_amd64", "linux": f"{ours}-{ours}-linux_x86_64"}
    for name, tag in tags.items():
        with zipfile.ZipFile(tmp_path / f"{name}-1-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    require_wheels("a tool", ["fits"])
    for name in ("old", "linux"):
        with pytest.raises(Failure, match=f"(?s)Cannot resolve a tool .*{name}"):
            require_wheels("a tool", ["fits", name])
