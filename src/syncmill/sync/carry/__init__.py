"""Carrying deny rules and the user's own hooks from each tool to the others, where they mean the same."""
