"""The layout of a GenAI folder for the NPU: its graphs, its chunks and its config."""
