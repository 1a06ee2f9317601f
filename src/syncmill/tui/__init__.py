"""The terminal UI. It reads through `views`, and acts by having jobs carry out the actions of `api`."""
