"""A workspace's installed packages and builds: copied or set up, kept current, and carried with a result."""
