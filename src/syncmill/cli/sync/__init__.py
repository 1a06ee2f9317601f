"""`syncmill sync` and its verbs."""
