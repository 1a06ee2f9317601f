"""Taking over a home that agent-sync managed."""
