"""What each tool is given, so that it runs a sync when a turn ends."""

import json
import os
import shlex
import sys
from typing import Any

from syncmill.sync.targets import BUILT_IN, HOOKS
from syncmill.system.places import PLACE_VARIABLES

MARK = "# syncmill hook"
"""Ends each command of ours, which is how it is found again."""

TIMEOUT_SECONDS = 120

_VARIABLES = (
    *(name for name in PLACE_VARIABLES if name != "HOME"),
    "SYNCMILL_HOME",
    *(f"AGENT_SYNC_{name}" for name in ("HOME", "SOURCE", "ONLY", "SKIP", "BUDGET", "SYNTHESIZER")),
    *(each.partition("/")[0] for target in BUILT_IN for each in target.moved_by),
)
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


def sync_argv(**more: str) -> list[str]:
    """By full path, and with the variables that say where things are: a timer has none, and some agents filter them."""
    script = os.path.join(os.path.dirname(sys.executable), "syncmill")
    # Without -P, Python would import from the project that the agent is working in.
    program = [script] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "syncmill"]
    variables = {name: value for name in _VARIABLES if (value := os.environ.get(name))} | more
    return [
        *["/usr/bin/env"] * bool(variables),
        *(f"{name}={value}" for name, value in variables.items()),
        *program,
        "sync",
    ]


def _command(tool: str, lessons: bool) -> str:
    """The agents read a hook's output as orders, and take exit code 2 to mean that the model must go on."""
    sync = shlex.join(sync_argv())
    capture = f"{sync} capture {tool} >/dev/null; " * lessons
    return f"{capture}{sync} --synthesizer deterministic >/dev/null || true {MARK}"


def entry(tool: str, *, lessons: bool) -> dict[str, Any]:
    """One item of a list of hooks."""
    hook = HOOKS[tool]
    run = {"command": _command(tool, lessons), "timeout": TIMEOUT_SECONDS * hook.ticks_per_second}
    return {"event": hook.event, **run} if hook.shape == "toml" else {"hooks": [{"type": "command", **run}]}


def plugin(tool: str, *, lessons: bool) -> str:
    return _PLUGIN.format(mark=MARK, command=json.dumps(_command(tool, lessons)), timeout=TIMEOUT_SECONDS * 1000)
