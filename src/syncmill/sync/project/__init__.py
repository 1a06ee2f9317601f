"""A repository's set-up, read from whichever tool's files it has and written for each other tool.

An *original* is a file or a server that a person wrote, and a *copy* is what sync makes of it for another tool.
`planning` is the entry point. Only the repository's own files decide the outcome, so every clone comes to the same.
"""
