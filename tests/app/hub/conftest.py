import threading

import pytest
from huggingface_hub import constants

from tests.app.hub.stand_in import StandIn


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = StandIn()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    settings = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
    for name, value in (settings | {"WORKBENCH_HOME": str(tmp_path / "home")}).items():
        monkeypatch.setenv(name, value)
    for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    # The library reads its settings once, on import.
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield server
    server.go_on.set()
    server.shutdown()
    server.server_close()
