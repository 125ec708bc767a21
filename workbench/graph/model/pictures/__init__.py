"""How a model's own processor prepares pictures."""
