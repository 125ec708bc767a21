"""Quantized forms that the compiler refuses or gets wrong."""
