"""Agents: a pure driver for each CLI, and `ask`, which alone launches them."""
