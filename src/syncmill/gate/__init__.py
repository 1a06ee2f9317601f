"""The gate: running the project's checks, reading each test's result, and judging a candidate against the base."""
