import contextlib

import pytest

from workbench.genai.config.workers import Workers
from workbench.worker.process import Worker


@pytest.fixture(scope="package")
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture
def refusal(worker):
    """What the runtime's own Config() says of a text."""
    return lambda text: worker.call("genai.refusal", {"text": text})


@pytest.fixture
def one_worker(worker, monkeypatch):
    """Checks share one real worker, because starting one for each would take most of the time."""
    monkeypatch.setattr(Workers, "start", lambda self: contextlib.nullcontext(worker))
