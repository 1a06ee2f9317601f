"""Finding the settings that are accepted and then do nothing, for `doctor` to name."""
