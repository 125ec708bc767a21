"""Quantize a chat decoder for an NPU's integer path, and measure what that costs."""
