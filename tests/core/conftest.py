import pytest

from workbench.model.sample import write_sample


@pytest.fixture
def sample(tmp_path):
    return write_sample(tmp_path / "source")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
