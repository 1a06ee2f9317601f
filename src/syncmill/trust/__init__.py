"""The user's approval of what a repository's settings run."""
