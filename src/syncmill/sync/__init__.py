"""Sync: gather what each agent knows, keep it as one canon, and hand it to all the others."""
