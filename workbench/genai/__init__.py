"""ONNX Runtime GenAI folders: the config document and its checks."""
