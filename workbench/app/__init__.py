"""What the faces need around jobs: the workspace, previews and downloads."""
