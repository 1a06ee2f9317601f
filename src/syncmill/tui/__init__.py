"""The terminal UI. It reads through `views`, and acts by running the command line."""
