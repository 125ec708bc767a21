"""A vendor is one module, and the rest of the code knows none by name."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, write_model
from tests.targets.acme import Acme
from workbench import compile_model
from workbench.targets.registry import BACKENDS, TARGETS

QUALCOMM = re.compile("qualcomm|qnn|htp|snapdragon", re.IGNORECASE)


@pytest.fixture
def acme(monkeypatch):
    backend = Acme()
    monkeypatch.setitem(BACKENDS, backend.provider, backend)
    monkeypatch.setitem(TARGETS, "acme-npu", backend.targets()[0])
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_a_new_vendor_takes_a_model_through_the_job_and_the_hand_off(acme, tmp_path):
    text = """g (float[1,32] x) => (float[1,32] y, float[?] kinds) {
        large = MatMul(x, weight)
        y = Relu(large)
        kinds = Unique(y)
    }"""
    weight = np.eye(32, dtype=np.float32) * 1e6  # past half precision, and well within bfloat16
    report = compile_model(
        write_model(tmp_path / "m.onnx", text, weight=weight), tmp_path, target="acme-npu", embed=True
    )

    assert report.placement.partitions == 1
    assert [each.op for each in report.placement.fallbacks] == ["Unique"]
    assert (report.verification.status, report.verification.method) == ("not_run", "simulated")
    assert (report.repairs, report.verification.overflow_node) == ([], None)
    # The model and the log are the borrowed compiler's own.
    files = [
        path
        for path in Path(report.folder).rglob("*")
        if path.is_file() and path.suffix not in (".onnx", ".log", ".npz")
    ]
    texts = {path.name: path.read_text("utf-8") for path in files}
    assert {"README.md", "run.py", "Program.cs", "main.cpp", "report.json", "report.html"} <= texts.keys()
    assert {name: QUALCOMM.findall(text) for name, text in texts.items() if QUALCOMM.search(text)} == {}
    assert all("AcmeExecutionProvider" in texts[name] for name in ("manifest.json", "README.md"))
    assert "Install Acme's driver first." in texts["README.md"]
    assert "bfloat16" in texts["report.html"]
    assert "half precision" not in texts["report.html"].lower()
    compile(texts["run.py"], "run.py", "exec")


def test_few_modules_outside_its_package_name_qualcomm():
    sources = [*(ROOT / "workbench").rglob("*.py"), *(ROOT / "resources").rglob("*.jinja")]
    outside = [path for path in sources if not path.is_relative_to(ROOT / "workbench" / "targets" / "qualcomm")]
    naming = [path.relative_to(ROOT).as_posix() for path in outside if QUALCOMM.search(path.read_text("utf-8"))]
    assert len(naming) <= 8, naming
