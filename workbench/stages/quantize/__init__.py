"""Find a precision that keeps a model's answers, and write the model in it."""
