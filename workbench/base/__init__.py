"""What every layer uses: errors, files, limits, settings and events."""
