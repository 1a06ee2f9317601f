"""What the engine knows about tests: where they are, how they are weakened, and what runners print."""
