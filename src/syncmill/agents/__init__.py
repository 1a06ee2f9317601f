"""Agents: a driver for each CLI, and `ask`, which alone launches them. `config/drivers.py` lists the drivers."""
