"""Opening, describing and saving ONNX models, with their weights left on disk."""
