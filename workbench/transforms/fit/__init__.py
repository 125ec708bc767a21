"""Rewrite what an NPU's compiler refuses into equal operators that it takes."""
