"""Each kind of output: a plan validates its request, and then builds the output's folder."""
