"""The engine: lineups, attempts, gates and selection."""
