import json
from dataclasses import replace

import pytest

import workbench as api
from workbench.app.hub import exporters


def test_a_python_too_new_for_the_exporter_is_named_before_any_download(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(exporters, "OPTIMUM", replace(exporters.OPTIMUM, newest_python=(3, 10)))
    config = json.dumps({"architectures": ["ResNetForImageClassification"]}).encode()
    hub.repositories["some/model"] = {"config.json": config, "model.safetensors": b"weights"}
    with pytest.raises(api.WorkbenchError, match=r"Optimum needs Python 3\.10 or older"):
        api.get_model("some/model", tmp_path / "m")
    assert not hub.downloads
