"""Turn a GenAI decoder into the runtime's windowed pipeline, and generate with it."""
