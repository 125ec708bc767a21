"""Icons, option catalogues, page templates and the viewer's script."""
