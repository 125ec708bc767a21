"""The Graph tab. Only `canvas` and `profile` import Qt WebEngine, and only once the tab is shown."""
