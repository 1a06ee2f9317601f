"""Writes this version's sample of stored data: `python tests/stored/make.py`. It needs bubblewrap and tmux.

State holds absolute paths, so the sample is made, and opened again, with its folder mounted at /mnt.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from syncmill import __version__

_BWRAP = shutil.which("bwrap")
_SETTINGS = """\
agent_priority = ["one", "two"]
agents.one.command = ["sh", "-c", "cat > /dev/null; echo one >> one.txt; echo Done; echo Lesson: the tide tables are in UTC"]
agents.two.command = ["sh", "-c", "cat > /dev/null; echo two >> two.txt; echo Done too"]
agents.broken.command = ["sh", "-c", "echo half > half.txt; exit 1"]
agents.person.command = ["sh", "-c", "echo typed > typed.txt; sleep 600"]
gate.commands = ["test -f README"]
sandbox.mode = "off"
sync.synthesizer = "deterministic"
integration = {report.enabled = true, trace.enabled = true}
"""
_PLAN = {
    "goal": "Two steps",
    "nodes": [{"id": "a", "agent": "one", "prompt": "First"}, {"id": "b", "agent": "two", "prompt": "Then", "needs": ["a"]}],
    "final_node": "b",
}  # fmt: skip
_FILES = {
    "home/.gitconfig": "[user]\nname = Test User\nemail = user@example.invalid\n",
    "home/.config/syncmill/config.toml": _SETTINGS,
    "home/.claude/CLAUDE.md": "- Write British English in prose.\n",
    "home/.claude/skills/tides/SKILL.md": "---\nname: tides\ndescription: Read a tide table\n---\nRead it.\n",
    "home/.codex/AGENTS.md": "- Ask before adding a dependency.\n",
    "project/README": "A sample.\n",
    "plan.json": json.dumps(_PLAN),
}


class Mounted:
    def __init__(self, directory, path, scratch):
        self.directory = directory
        self._environment = {"HOME": "/mnt/home", "PATH": path, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
        self._environment |= {"TMUX_TMPDIR": "/mnt", "KF_RULE_CACHE_DIR": str(scratch)}

    def run(self, *argv, code=0):
        mounts = ["--dev-bind", "/", "/", "--bind", self.directory, "/mnt", "--chdir", "/mnt/project"]
        done = subprocess.run([_BWRAP, *mounts, *argv], env=self._environment, capture_output=True, text=True)
        assert done.returncode == code, (argv, done.stderr)
        return done.stdout

    def __call__(self, *arguments, code=0):
        return json.loads(self.run(sys.executable, "-m", "syncmill", *arguments, "--json", code=code))


def fill(syncmill):
    """Use every kind of record, and return their ids."""
    syncmill.run("sh", "-c", "git init -q --template= && git add . && git commit -qm Start")
    ids = {"applied": syncmill("run", "-s", "compete", "Apply this")["id"]}
    syncmill("apply")
    ids["failed"] = syncmill("run", "-a", "broken", "Fail at this", code=1)["id"]
    ids["superseded"] = syncmill("run", "-a", "two", "Begin this")["id"]
    ids["pending"] = syncmill("continue", "Go on with it")["id"]
    ids["room"] = syncmill("room", "create", "Try this", "-a", "one", "-a", "two")["id"]
    syncmill("room", "select", ids["room"], syncmill("room", "round", ids["room"])["winner"], "--rationale", "Short")
    ids["completed"] = syncmill("workflow", "plan", "--file", "/mnt/plan.json")["id"]
    syncmill("workflow", "run")
    ids["planned"] = syncmill("workflow", "plan", "--file", "/mnt/plan.json")["id"]
    ids["item"] = syncmill("board", "add", "Do this", "--goal", "api")["id"]
    ids["waiting"] = syncmill("board", "add", "Then this", "--depends-on", ids["item"])["id"]
    syncmill("board", "decide", "Timestamps are UTC")
    syncmill("board", "run")
    syncmill("memory", "add", "The harbour gauge reads in metres")
    syncmill("memory", "add", "--global", "Prefers short answers")
    ids["session"] = syncmill("session", "open", "person", "--no-attach")["id"]
    syncmill.run(
        "sh",
        "-c",
        "until ls /mnt/home/.local/share/syncmill/workspaces/*/*/*/typed.txt; do sleep 0.1; done; tmux kill-server",
    )
    syncmill("sync", "mcp", "add", "gauge", "--url", "https://gauge.example/mcp")
    for verb in (["sync"], ["sync", "mcp", "sync"], ["sync", "skills", "sync"]):
        syncmill(*verb)
    return ids


def questions(ids):
    yield from ("runs list", "report list", "stats", "room list", "workflow list", "board list", "board decisions")
    yield from ("memory list", "memory list --global", "session isolated-list", "sync status", "sync mcp list")
    yield from (f"runs show {ids[name]}" for name in ("applied", "failed", "pending"))
    yield from (f"diff {ids['applied']}-2", f"logs {ids['applied']}", f"room compare {ids['room']}")
    yield from (f"room show {ids['room']}", f"workflow status {ids['completed']}", f"board show {ids['item']}")


def _anonymous(member):
    return None if "/tmux-" in member.name else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root, tools = Path(scratch, "sample"), Path(scratch, "tools")
        for name, text in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        tools.mkdir(0o700)
        for name in ("cat", "cp", "env", "git", "ls", "sh", "sleep", "test", "tmux"):
            os.symlink(shutil.which(name), tools / name)
        syncmill = Mounted(root, str(tools), tools)
        ids = fill(syncmill)
        answers = {question: syncmill(*question.split()) for question in questions(ids)}
        (root / "expected.json").write_text(json.dumps({"ids": ids, "answers": answers}))
        with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
            archive.add(root, ".", filter=_anonymous)


if __name__ == "__main__":
    main()
