"""The right-hand panel: what to compile for, and how."""
