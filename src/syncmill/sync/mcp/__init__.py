"""One registry of MCP servers, kept in each tool's own settings one entry at a time."""
