"""Skills, slash commands and subagents: copied from one source to every tool that has a place for them."""
