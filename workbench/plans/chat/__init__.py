"""Package a GenAI decoder as graphs of a fixed window, and generate with it."""
