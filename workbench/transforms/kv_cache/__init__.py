"""Find a decoder's KV cache, and remove it."""
