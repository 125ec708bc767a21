"""Nodes on tensors of more than five axes, as equal ones on fewer."""
