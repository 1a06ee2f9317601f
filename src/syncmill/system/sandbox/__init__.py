"""Limiting what a command may write, which credentials it finds, and what it can connect to.

A `SandboxPolicy` says what is allowed, and a `SandboxBackend` enforces it: bubblewrap or Landlock on Linux, Seatbelt on
macOS.
"""
