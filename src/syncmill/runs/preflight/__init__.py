"""The policy check before a run: asking Toolgraph, and acting on what it says."""
