"""Read models: the plain data that every face shows."""
