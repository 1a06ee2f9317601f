"""Strategies: each is a function over a run that returns the winner, if there is one."""
