"""The registry of built-in agents.

A line here gives an agent its name, its settings table, a value for `driver = "NAME"` and a place in the default
lineup, which follows this order. All else that is known of it is in its driver, a subclass of
`syncmill.agents.driver.Driver`. The drivers are named and not imported, so that loading the settings stays quick.
"""

BUILT_IN_AGENTS = {
    "claude": "syncmill.agents.claude:Claude",
    "codex": "syncmill.agents.codex:Codex",
    "kimi-code": "syncmill.agents.kimi:Kimi",
    "gemini": "syncmill.agents.gemini:Gemini",
    "opencode": "syncmill.agents.opencode:OpenCode",
    "qwen": "syncmill.agents.qwen:Qwen",
}


def table_name(agent: str) -> str:
    """The settings table of a built-in agent, such as `kimi_code` for kimi-code."""
    return agent.replace("-", "_")
