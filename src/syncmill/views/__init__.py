"""Typed, frozen views of the records: what `--json` prints, the Python API returns and the terminal UI shows."""
