"""Steps before and after a model. Everything but `run` and what it alone imports loads without ONNX."""
