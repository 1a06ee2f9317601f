"""An MCP server for Toolgraph to crawl."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("repo")
for name in ("read_file", "edit_file", "push_branch"):
    server.add_tool(lambda: "", name=name)
server.run()
