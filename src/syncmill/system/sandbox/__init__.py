"""Limiting where a command may write. Reads and the network stay open.

A `SandboxPolicy` says what may be written, and a `SandboxBackend` enforces it: bubblewrap on Linux, seatbelt on macOS.
"""
