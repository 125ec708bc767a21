"""ONNX models: opening and saving them, and the edits and rewrites of their graphs."""
