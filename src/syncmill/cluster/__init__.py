"""Calls and gates on other machines. Temporal hands out the jobs, and a git remote carries all that is in them."""
