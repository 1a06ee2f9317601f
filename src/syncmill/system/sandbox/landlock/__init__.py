"""The Linux backend that needs nothing installed and no namespaces.

`backend.py` writes a policy as options for a small program, which is the rest of this package. That program starts the
command under Landlock, and stays beside it as its *supervisor*: a seccomp filter sends it the system calls for which
Landlock has no rule, or too coarse a rule. It runs before every command, so it imports only what is quick to import.
"""
