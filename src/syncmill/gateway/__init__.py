"""The MCP server. It only reads, unless the user allows more."""
