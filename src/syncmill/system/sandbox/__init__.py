"""Keeping a command's writes within bounds. Reads and the network stay open."""
