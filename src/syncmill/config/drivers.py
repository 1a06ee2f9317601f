"""The registry of built-in agents.

A line here gives an agent its name, its settings table, a value for `driver = "NAME"` and a place in the default
lineup, which follows this order. All else that is known of it is in its driver, a subclass of
`syncmill.agents.driver.Driver`. The drivers are named and not imported, so that loading the settings stays quick.
"""

MORE_AGENTS = {
    "copilot": "syncmill.agents.copilot:Copilot",
    "pi": "syncmill.agents.pi:Pi",
    "cline": "syncmill.agents.acp.cline:Cline",
    "vibe": "syncmill.agents.acp.vibe:Vibe",
    "cursor": "syncmill.agents.acp.cursor:Cursor",
    "droid": "syncmill.agents.acp.droid:Droid",
    "kilo": "syncmill.agents.acp.kilo:Kilo",
}
"""The built-in agents that only ever end the default lineup, and so push none of the user's own out of it."""

BUILT_IN_AGENTS = {
    "claude": "syncmill.agents.claude:Claude",
    "codex": "syncmill.agents.codex:Codex",
    "kimi-code": "syncmill.agents.kimi:Kimi",
    "gemini": "syncmill.agents.gemini:Gemini",
    "opencode": "syncmill.agents.opencode:OpenCode",
    "qwen": "syncmill.agents.qwen:Qwen",
    **MORE_AGENTS,
}


def table_name(agent: str) -> str:
    """The settings table of a built-in agent, such as `kimi_code` for kimi-code."""
    return agent.replace("-", "_")
