"""What the child can do. These modules need only the standard library, numpy and the runtimes."""
