"""Any Agent Client Protocol server as an agent.

`dialogue` makes our requests, `driver` reads all that the server prints, and `permissions` decides what it may do.
Messages stay loose JSON, because servers in use still send fields that the protocol's schema has dropped, such as
a turn's `usage` and a session's `models`.
"""
