"""Pull requests: publishing a result as one, and taking up what it is told there."""
