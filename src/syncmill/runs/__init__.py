"""What can be done with a run: start, continue, apply, undo, recover and prune."""
