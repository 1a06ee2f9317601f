"""Reading the items of a Codex turn: its messages, its questions and its uses of tools.

`exec` spells their types in snake case, and `app-server` in camel case.
"""

import re

from syncmill.agents.loose_json import at, list_at, text_at
from syncmill.agents.model_driver import ModelDriver
from syncmill.system.regex import regex

_SHELL_WRAPPER = regex(r"\S*sh -l?c (['\"]?)(.*)\1", re.DOTALL)
_WORD_START = regex(r"(?=[A-Z])")
_TOOLS = {"command_execution": "shell", "file_change": "apply_patch", "web_search": "web_search"}


def read_item(driver: ModelDriver, item: object, *, has_ended: bool) -> None:
    """Record an item that has begun or ended."""
    kind = _WORD_START.sub("_", text_at(item, "type")).lower()
    _show(driver, kind, item)
    _time_tool(driver, kind, item, has_ended=has_ended)


def _show(driver: ModelDriver, kind: str, item: object) -> None:
    match kind:
        case "agent_message" if text_at(item, "text"):  # it is empty when the item begins
            driver.said(text_at(item, "text"))
        case "command_execution":
            command = text_at(item, "command")
            wrapped = _SHELL_WRAPPER.fullmatch(command)
            arguments = {"command": wrapped[2] if wrapped else command}
            driver.called("shell", arguments)
            if at(item, "status") == "declined":
                driver.denied("shell", arguments, could_change=True)
        case "file_change":
            driver.called("edit", next(iter(list_at(item, "changes")), None))
        case "reasoning":
            driver.answered("thinking")
        case "web_search" | "mcp_tool_call":
            driver.called(kind, item)


def _time_tool(driver: ModelDriver, kind: str, item: object, *, has_ended: bool) -> None:
    if kind == "mcp_tool_call":
        tool = f"mcp__{text_at(item, 'server')}__{text_at(item, 'tool')}"
    elif kind in _TOOLS:
        tool = _TOOLS[kind]
    else:
        return
    call = text_at(item, "id")
    driver.tool_began(call, tool)
    if has_ended:
        driver.tool_ended(call, failed=at(item, "status") in ("failed", "declined"))


def questions_in(holder: object) -> str:
    """Write out the `questions` of a request or an item, each with its choices.

    The tool that waits for its answer gives a `question` and described options. The one that does not wait gives a
    `title` and plain ones.
    """
    lines = []
    for question in list_at(holder, "questions"):
        lines.append(text_at(question, "question") or text_at(question, "title"))
        for choice in list_at(question, "options"):
            words = (text_at(choice), text_at(choice, "label"), text_at(choice, "description"))
            lines.append(f"- {': '.join(filter(None, words))}")
    return "\n".join(lines).strip()
