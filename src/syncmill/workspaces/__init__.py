"""Workspaces that are ready to work in: their dependencies, their sandbox, and the commands that run there."""
