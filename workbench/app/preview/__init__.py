"""Show a model in Netron, offline and without its weights: in the window or in the system browser."""
