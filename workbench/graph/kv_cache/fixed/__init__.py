"""A KV cache of a fixed size, so that one compiled decoder serves every step."""
