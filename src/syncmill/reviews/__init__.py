"""Reviews of a change by agents, whose findings are proved by running their tests."""
