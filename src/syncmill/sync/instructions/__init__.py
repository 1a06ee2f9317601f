"""Syncing instructions and memories: gather them, compose the canon, and write each agent's block."""
