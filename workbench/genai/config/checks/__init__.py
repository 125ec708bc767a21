"""Find what is wrong with a config. Each file checks one kind of thing; `run` gathers them."""
