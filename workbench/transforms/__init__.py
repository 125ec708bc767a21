"""Graph rewrites: dimensions, the KV cache, steps and fit."""
