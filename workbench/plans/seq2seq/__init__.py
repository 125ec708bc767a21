"""An encoder with its decoder, or a decoder alone, as models that generate one token at a time."""
