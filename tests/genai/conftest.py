import contextlib

import pytest

from workbench.genai.config.checks import run
from workbench.worker.messages.genai import FindRefusal
from workbench.worker.process import Worker


@pytest.fixture(scope="package")
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture
def refusal(worker):
    """What the runtime's own Config() says of a text."""
    return lambda text: worker.call(FindRefusal(text))


@pytest.fixture
def one_worker(worker, monkeypatch):
    """Checks share one real worker, because starting one for each would take most of the time."""
    monkeypatch.setattr(run, "Worker", lambda cancel: contextlib.nullcontext(worker))
