"""The user's ignored files that a workspace gets a copy of."""
