"""Programs that the benchmark starts and measures. Each prints its findings as a last line of JSON."""
