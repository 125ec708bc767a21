"""Find a decoder's KV cache, and remove it or give it a fixed size."""
