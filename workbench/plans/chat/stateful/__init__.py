"""A decoder for a provider that holds the KV cache itself, and compiles on the device."""
