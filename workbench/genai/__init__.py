"""ONNX Runtime GenAI folders: the config document, its checks, and the NPU package's layout."""
