"""The disk space that every project takes, and freeing what holds no work."""
