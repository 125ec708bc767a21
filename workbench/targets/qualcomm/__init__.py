"""All that knows of Qualcomm's compiler, QNN. It loads ONNX only when a graph is at hand."""
