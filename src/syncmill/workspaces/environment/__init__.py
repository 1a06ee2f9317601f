"""The variables and the prompts of a workspace's commands, which lead there and not to the checkout."""
