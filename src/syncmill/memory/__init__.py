"""Long-term memory: notes, the backends that keep them, and migration between those."""
