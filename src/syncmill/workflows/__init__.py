"""Workflows: a stored graph of agent calls, carried out as one run whose steps are its nodes."""
