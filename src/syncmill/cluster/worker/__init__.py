"""The side that takes jobs."""
