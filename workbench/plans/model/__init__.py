"""An ONNX model, in one shape or several."""
