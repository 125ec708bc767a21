"""Speed and memory, side by side with their baselines. docs/benchmark.md has the method and the results."""
