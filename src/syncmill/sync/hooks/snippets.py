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


def _place_variables() -> list[str]:
    """The variables that say where things are."""
    names = [name for name in PLACE_VARIABLES if name != "HOME"]
    names.append("SYNCMILL_HOME")
    names += [f"AGENT_SYNC_{name}" for name in ("HOME", "SOURCE", "ONLY", "SKIP", "BUDGET", "SYNTHESIZER")]
    for target in BUILT_IN:
        names += [override.partition("/")[0] for override in target.moved_by]
    return names


def sync_argv(**more: str) -> list[str]:
    """The command line of a sync, by full path.

    It sets the variables that say where things are, and any more: a timer has none, and some agents filter them.
    """
    script = os.path.join(os.path.dirname(sys.executable), "syncmill")
    # Without -P, Python would import from the project that the agent is working in.
    program = [script] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "syncmill"]
    variables = {name: os.environ[name] for name in _place_variables() if os.environ.get(name)} | more
    if not variables:
        return [*program, "sync"]
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return ["/usr/bin/env", *assignments, *program, "sync"]


def _command(tool: str, lessons: bool) -> str:
    """The shell command of a hook, which prints nothing and always succeeds.

    The agents read a hook's output as orders, and take exit code 2 to mean that the model must go on.
    """
    sync = shlex.join(sync_argv())
    command = f"{sync} --synthesizer deterministic >/dev/null || true {MARK}"
    if lessons:
        return f"{sync} capture {tool} >/dev/null; {command}"
    return command


def entry(tool: str, *, lessons: bool) -> dict[str, Any]:
    """Our item for this tool's list of hooks."""
    hook = HOOKS[tool]
    run = {"command": _command(tool, lessons), "timeout": TIMEOUT_SECONDS * hook.ticks_per_second}
    if hook.shape == "toml":
        return {"event": hook.event, **run}
    return {"hooks": [{"type": "command", **run}]}


def plugin(tool: str, *, lessons: bool) -> str:
    """The source of a plugin that does a hook's job, for a tool that has no hooks."""
    return _PLUGIN.format(mark=MARK, command=json.dumps(_command(tool, lessons)), timeout=TIMEOUT_SECONDS * 1000)
