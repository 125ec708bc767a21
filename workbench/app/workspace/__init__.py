"""The models that are open and their results, today's and earlier days'. The window shows this; it needs no Qt."""
