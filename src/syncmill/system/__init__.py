"""Processes, locks, files and git: the only layer that touches the operating system."""
