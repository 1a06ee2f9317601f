"""The journal: changes to files of the user that a crash cannot leave half made."""
