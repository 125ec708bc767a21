"""The child process that runs the native runtimes, and the parent's handle on it."""
