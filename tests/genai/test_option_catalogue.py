import importlib.util
import mmap
from pathlib import Path

import pytest

from tests.genai.support import changed
from workbench.genai.config.values import typed
from workbench.targets import catalogue


def missing_from(package, keys):
    """The keys that none of an installed package's native libraries spells."""
    folder = Path(importlib.util.find_spec(package).origin).parent
    for library in (path for path in folder.rglob("*onnxruntime*") if {".so", ".dll"} & set(path.suffixes)):
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            keys = [key for key in keys if data.find(key.encode()) < 0]
    return keys


@pytest.mark.parametrize("provider", catalogue.PROVIDERS)
def test_options_are_described_and_allow_their_own_defaults(provider):
    options = {**catalogue.genai_session_options(), **catalogue.run_options(), **catalogue.provider_options(provider)}
    for option in options.values():
        assert option.description.endswith(".")
        assert [value for value in (option.default, *option.suggestions) if value and option.problem(value)] == []


def test_the_runtime_takes_each_typed_key_as_the_catalogue_types_it(refusal):
    for group, known in (("session", catalogue.genai_session_options()), ("search", catalogue.search_options())):
        values = {
            key: typed(group, key, option.default or next(iter(option.allowed), "1")) for key, option in known.items()
        }
        assert refusal(changed(**{f"{group}__{key}": value for key, value in values.items()})) is None


def test_the_installed_qnn_provider_spells_each_of_its_options():
    assert missing_from("onnxruntime_qnn", list(catalogue.provider_options("qnn"))) == []
