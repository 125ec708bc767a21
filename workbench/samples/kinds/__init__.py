"""The kinds of output, one a file. `catalogue` lists them."""
