"""The git layer: a private store of commits, and workspaces checked out from it."""
