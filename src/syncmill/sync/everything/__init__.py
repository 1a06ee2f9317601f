"""`sync --all`: the parts of a set-up that are synced along with the text."""
