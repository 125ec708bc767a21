import importlib.util
import os

import pytest


@pytest.fixture
def openvino_python():
    if not (python := os.environ.get("WORKBENCH_TEST_OPENVINO_PYTHON")):
        pytest.skip("set WORKBENCH_TEST_OPENVINO_PYTHON to a Python that holds onnxruntime-openvino")
    return python


@pytest.fixture
def qnn_library():
    return importlib.import_module("onnxruntime_qnn").get_library_path()
