"""Changing one key of a settings file, and no other byte of it."""
