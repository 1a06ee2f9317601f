"""The git repository that a command finds in a workspace."""
