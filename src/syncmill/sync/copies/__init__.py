"""Agents' files that began as copies of each other: making an edit of one stick, and making one the source."""
