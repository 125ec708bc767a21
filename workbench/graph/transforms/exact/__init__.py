"""Find the arithmetic on ids, lengths, positions and angles that an NPU's numbers cannot hold, without a run."""
