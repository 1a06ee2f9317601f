"""What each tool gives a hook and makes of its answer, as far as the tools differ."""

import re
from typing import NamedTuple

from syncmill.sync.carry.dialect import NotKept

_ALL_BUT_GEMINI = ("claude", "codex", "qwen")
_ALL_BUT_CODEX = ("claude", "gemini", "qwen")
_CLAUDE_AND_QWEN = ("claude", "qwen")


class Event(NamedTuple):
    """A moment at which hooks run."""

    tools: tuple[str, ...]
    """Those that run a hook at that moment, and treat its output and its exit code alike."""
    otherwise: str = ""
    """How the other tools differ."""


EVENTS = {
    "PreToolUse": Event(("claude", "codex", "gemini", "qwen")),
    "Stop": Event(("claude", "codex", "gemini", "qwen")),
    "PostToolUse": Event(_CLAUDE_AND_QWEN, "in codex and gemini, exit code 2 hides the tool's result from the model"),
    "SessionStart": Event(_ALL_BUT_GEMINI, "gemini does not give the model what a hook prints"),
    "UserPromptSubmit": Event(
        ("claude", "codex"), "gemini does not give the model what a hook prints, and qwen runs it after each tool call"
    ),
    "SessionEnd": Event(_CLAUDE_AND_QWEN, "codex and gemini do not wait for such a hook to finish"),
    "Notification": Event(_CLAUDE_AND_QWEN, "codex and gemini do not send the same notifications"),
}
"""By Claude Code's name."""

GEMINI_EVENTS = {
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
    "UserPromptSubmit": "BeforeAgent",
}

TOOL_EVENTS = ("PreToolUse", "PostToolUse")

TOOL_NAMES = {
    "claude": {"Bash": "Bash", "Write": "Write", "Edit": "Edit"},
    # Codex edits with a patch, and Gemini gives a path as the model wrote it, which may be relative.
    "codex": {"Bash": "Bash"},
    "gemini": {"Bash": "run_shell_command"},
    "qwen": {"Bash": "run_shell_command", "Write": "write_file", "Edit": "edit"},
}
"""For each agent, its own names for those of Claude Code's tools whose input is the same there."""


class _Reliance(NamedTuple):
    """Something that a hook may rely on."""

    sign: str
    """A regular expression that finds it in the hook's text."""
    alike: tuple[tuple[str, ...], ...] = ()
    """The groups of tools in which it means the same."""


_QUOTE = r"""\\?["']"""
_RELIANCES = (
    _Reliance(r"\b(?:transcript_path|tool_response|permission_mode|prompt_response|updatedInput)\b"),
    _Reliance(r"\b(?:turn_id|agent_id|agent_type|context_window|run_in_background|background_tasks)\b"),
    _Reliance(r"\btool_name\b", (("claude", "codex"), ("gemini", "qwen"))),
    _Reliance(r"\b(?:hook_event_name|tool_use_id|last_assistant_message)\b", (_ALL_BUT_GEMINI,)),
    _Reliance(r"\b(?:permissionDecision|additionalContext)\b", (_ALL_BUT_GEMINI,)),
    _Reliance(rf"{_QUOTE}ask{_QUOTE}", (_CLAUDE_AND_QWEN,)),
    _Reliance(r"\bdecision\W{1,8}deny\b", (("gemini", "qwen"),)),
    _Reliance(r"\b(?:suppressOutput|stopReason)\b", (_ALL_BUT_CODEX,)),
    _Reliance(r"\bCLAUDE_PROJECT_DIR\b", (_ALL_BUT_CODEX,)),
    _Reliance(r"\b(?:CLAUDECODE|CLAUDE_(?:CODE_|PLUGIN_|TOOL_|ENV_FILE|FILE_PATHS|SESSION_ID|EFFORT)\w*)"),
    _Reliance(r"\b(?:GEMINI|QWEN|CODEX)_(?:PROJECT_DIR|PLANS_DIR|SESSION_ID|THREAD_ID|CWD|CODE_)\w*"),
    # Gemini takes any exit code above 1 for a refusal.
    _Reliance(r"\bexit[ (]+(?:[3-9]|\d\d+)\b", (_ALL_BUT_GEMINI,)),
)
_GRANT = re.compile(rf"[dD]ecision\W{{1,8}}(?:allow|approve)\b|{_QUOTE}(?:allow|approve){_QUOTE}")
_REFUSAL = re.compile(r"\bexit[ (]+2\b")
_REASON = re.compile(r">&2|stderr|console\.error|\bwarn\b", re.IGNORECASE)


def require_same_meaning(event: str, text: str, source: str, target: str) -> None:
    """Raise NotKept unless both tools treat this event alike, and all that the hook's text shows it to rely on."""
    pair = {source, target}
    if not pair.issubset(EVENTS[event].tools):
        raise NotKept(EVENTS[event].otherwise)
    if event == "PreToolUse" and _GRANT.search(text):
        raise NotKept("it can approve a call, and what allows never travels")
    for reliance in _RELIANCES:
        found = re.search(reliance.sign, text)
        if found and not any(pair.issubset(group) for group in reliance.alike):
            raise NotKept(f"it uses `{found[0]}`, which is missing or means something else there")
    if _REFUSAL.search(text) and not _REASON.search(text) and not pair.issubset(_CLAUDE_AND_QWEN):
        raise NotKept("it exits with 2 and gives no reason on stderr, which does not block in codex or gemini")
