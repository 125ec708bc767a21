"""Run an existing output on the user's own data, beside its original."""
