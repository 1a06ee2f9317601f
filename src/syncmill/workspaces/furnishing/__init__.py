"""Giving a workspace what the tests need and git does not hold."""
