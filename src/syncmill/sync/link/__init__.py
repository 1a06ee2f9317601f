"""One AGENTS.md for every agent in a project."""
