"""Speaks Claude Code's stream. It runs ~/claude.sh, and resumes a session only where that began."""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

home, arguments = Path.home(), sys.argv[1:]
if arguments[:2] == ["auth", "status"]:
    sys.exit((home / "logged-out").exists())
if arguments == ["--help"]:  # it lists no streamed input, so the prompt comes as plain text
    sys.exit()


def emit(**event):
    print(json.dumps(event), flush=True)


prompt = sys.stdin.read()
with (home / "claude-calls").open("a") as log:
    call = {"arguments": arguments, "prompt": prompt, "cwd": os.getcwd(), "variables": sorted(os.environ)}
    print(json.dumps(call), file=log)

sessions = home / "sessions"
sessions.mkdir(exist_ok=True)
words = [part for argument in arguments for part in argument.split("=", 1)]
session, turns = str(uuid.uuid4()), 0
if "--resume" in words:
    wanted = words[words.index("--resume") + 1]
    saved = json.loads((sessions / wanted).read_text()) if (sessions / wanted).exists() else {}
    if saved.get("cwd") != os.getcwd():
        message = f"No conversation found with session ID: {wanted}"
        emit(type="result", is_error=True, errors=[message], startup_failure_reason="resume_target_not_found")
        sys.exit(message)
    session, turns = session if "--fork-session" in words else wanted, saved["turns"]
(sessions / session).write_text(json.dumps({"cwd": os.getcwd(), "turns": turns + 1}))

emit(type="system", subtype="init", session_id=session)
done = subprocess.run(["sh", "-e", home / "claude.sh"], input=prompt, stdout=subprocess.PIPE, text=True)
emit(
    type="result",
    subtype="success",
    is_error=bool(done.returncode),
    result=done.stdout.strip(),
    session_id=session,
    total_cost_usd=0.25 * (turns + 1),
    usage={"input_tokens": 100, "cache_read_input_tokens": 400, "output_tokens": 20},
    permission_denials=[{"tool_name": "Write"}] if (home / "deny").exists() else [],
)
if (home / "linger").exists():
    time.sleep(600)
sys.exit(done.returncode)
