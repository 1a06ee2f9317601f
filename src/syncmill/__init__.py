"""Give a task to several coding agents, test their work, and apply the best."""

__version__ = "0.3.0"
