"""What each chip needs: provider, options, rewrites, and how to explain its refusals."""
