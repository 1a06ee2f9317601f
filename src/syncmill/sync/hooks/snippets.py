"""What each tool is given, so that it runs a sync when a turn ends. It is the same on every machine."""

import json
import shlex
from typing import Any, NamedTuple

from syncmill.sync.targets import HOOKS

MARK = "# syncmill hook"
"""Ends each command of ours, which is how it is found again."""

LAUNCHER = "~/.local/share/syncmill/launcher.sh"
"""No variable moves it, since a hook must find it with nothing but the home."""

TIMEOUT_SECONDS = 120

_PLUGIN = """\
// {mark}
import {{ spawnSync }} from "node:child_process"

export const Syncmill = async ({{ directory }}) => {{
  const replies = new Map()
  return {{
    event: async ({{ event: {{ type, properties }} }}) => {{
      const part = properties?.part
      // Only the model's text has an end time.
      if (part?.type === "text" && part.time?.end && !part.synthetic) replies.set(part.sessionID, part.text)
      if (type !== "session.idle") return
      const input = JSON.stringify({{ cwd: directory, last_assistant_message: replies.get(properties.sessionID) }})
      replies.delete(properties.sessionID)
      // `opencode run` would exit without waiting for a promise.
      spawnSync("/bin/sh", ["-c", {command}], {{ input, timeout: {timeout} }})
    }},
  }}
}}
"""


class Duties(NamedTuple):
    """What a hook or a timer does besides a sync of the text."""

    lessons: bool = False
    everything: bool = False
    """It runs `sync --all`."""

    @property
    def sync_command(self) -> str:
        return "syncmill sync --all" if self.everything else "syncmill sync"

    @property
    def flags(self) -> list[str]:
        """The options of `sync hooks` that ask for these duties."""
        flags = []
        if self.lessons:
            flags.append("--lessons")
        if self.everything:
            flags.append("--all")
        return flags


def duties_in(command: str) -> Duties:
    """Read the duties from the text of our commands."""
    return Duties(lessons=" sync capture " in command, everything="syncmill sync --all" in command)


def shell_script(*commands: str) -> str:
    """A script that runs these commands of syncmill's, and does nothing on a machine that has no syncmill.

    It has no `$`, since Gemini and systemd would expand that themselves.
    """
    return "; ".join([f"test -r {LAUNCHER} && . {LAUNCHER}", "command -v syncmill || exit 0", *commands])


def hook_command(tool: str, duties: Duties) -> str:
    """The shell command of a hook, which prints nothing and always succeeds.

    The agents read a hook's output as orders, and take exit code 2 to mean that the model must go on. Codex stops
    trusting a hook whose text changes, so a change here costs every user a step.
    """
    commands = [f"{duties.sync_command} --synthesizer deterministic"]
    if duties.lessons:
        commands.insert(0, f"syncmill sync capture {tool}")
    # Codex hands the command to the user's own shell, which may be fish.
    return f"/bin/sh -c {shlex.quote(shell_script(*commands))} >/dev/null || true {MARK}"


def entry(tool: str, duties: Duties) -> dict[str, Any]:
    """Our item for this tool's list of hooks."""
    hook = HOOKS[tool]
    run = {"command": hook_command(tool, duties), "timeout": TIMEOUT_SECONDS * hook.ticks_per_second}
    if hook.shape == "toml":
        return {"event": hook.event, **run}
    return {"hooks": [{"type": "command", **run}]}


def plugin(tool: str, duties: Duties) -> str:
    """The source of a plugin that does a hook's job, for a tool that has no hooks."""
    command = json.dumps(hook_command(tool, duties))
    return _PLUGIN.format(mark=MARK, command=command, timeout=TIMEOUT_SECONDS * 1000)
