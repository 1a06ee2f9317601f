"""Writes this version's sample of stored data: `cd tests && ../.venv/bin/python -m stored.make`.

It needs bubblewrap and tmux, and never replaces the sample of a release.
State holds absolute paths, so the sample is made, and opened again, with its folder mounted at /mnt.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from faults.forge import ADDRESS, Forge
from harness import Repo
from syncmill import __version__

# Sync records where syncmill is installed, and a sample must hold no path of the machine that made it.
PYTHON = f"/mnt/venv/bin/{Path(sys.executable).name}"
_BWRAP = shutil.which("bwrap")
_TOOLS = "cat cp env find git git-receive-pack git-upload-pack grep ln ls mkdir sh sleep test tmux"
_SETTINGS = """\
agent_priority = ["one", "two"]
agents.one.command = ["sh", "-c", "cat > /dev/null; echo one >> one.txt; echo Done; echo Lesson: the tide tables are in UTC"]
agents.two.command = ["sh", "-c", "cat > /dev/null; echo two >> two.txt; echo Done too"]
agents.broken.command = ["sh", "-c", "echo half > half.txt; exit 1"]
agents.person.command = ["sh", "-c", "echo typed > typed.txt; sleep 600"]
agents.asker.command = ["sh", "-c", "if grep -q metres; then echo m > unit.txt; else echo Which unit do you want?; fi"]
agents.listener.command = ["sh", "-c", "if grep -q tabs; then echo tabs > told.txt; else echo > /mnt/listening; sleep 600; fi"]
agents.rounder.command = ["sh", "-c", "cat > /dev/null; echo 'def half(n): return n // 2' > calc.py"]
agents.committer.command = ["sh", "-c", "cat > /dev/null; echo kept > kept.txt"]
agents.limited.command = ["sh", "-c", "echo begun > begun.txt; echo 'Error: usage limit reached.' >&2; exit 1"]
agents.critic.command = ["sh", "/mnt/critic.sh"]
sandbox.mode = "off"
sync.synthesizer = "deterministic"
integration = {report.enabled = true, trace.enabled = true}

# A tool with no untracked channel, whose file is in the dotfiles, gets a repository block.
[sync.targets.plain]
directory = "~/dotfiles/plain"
file = "AGENTS.md"
"""
_TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_{}(self): assert calc.half({}) == {}\n"
_CRITIC = f"""\
cat > /dev/null
printf '{_TEST.format("odd", 3, 1.5)}' > test_odd.py
echo '[{{"file": "calc.py", "line": 1, "summary": "Odd numbers are rounded down", "test": "test_odd.py"}}]'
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
    "home/dotfiles/plain/AGENTS.md": "- Keep functions short.\n",
    "home/dotfiles/GEMINI.md": "- Never force-push.\n",
    "project/README": "A sample.\n",
    "project/.gitignore": "__pycache__\n",
    "project/CLAUDE.md": "- Heights are above chart datum.\n",
    "project/.mcp.json": json.dumps({"mcpServers": {"charts": {"command": "chart-server"}}}),
    "project/calc.py": "def half(n): return n / 2\n",
    "project/test_calc.py": _TEST.format("even", 4, 2),
    "project/syncmill.toml": 'gate.commands = ["python3 -S -m unittest"]\n',
    "critic.sh": _CRITIC,
    "plan.json": json.dumps(_PLAN),
}


class Mounted:
    """syncmill in a sample that is mounted at /mnt, with a stand-in for its forge."""

    def __init__(self, directory, path, scratch, pulls=()):
        self.directory = directory
        self._environment = {"HOME": "/mnt/home", "PATH": path, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
        self._environment |= {"TMUX_TMPDIR": "/mnt", "KF_RULE_CACHE_DIR": str(scratch)}
        self.forge = Forge(Repo(directory / "forge.git"), pulls)
        self._environment |= self.forge.variables

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.forge.server.stop()

    def run(self, *argv, code=0):
        mounts = ["--dev-bind", "/", "/", "--bind", self.directory, "/mnt", "--chdir", "/mnt/project"]
        mounts += ["--bind", sys.prefix, "/mnt/venv"]
        done = subprocess.run([_BWRAP, *mounts, *argv], env=self._environment, capture_output=True, text=True)
        assert done.returncode == code, (argv, done.stderr)
        return done.stdout

    def __call__(self, *arguments, code=0):
        return json.loads(self.run(PYTHON, "-m", "syncmill", *arguments, "--json", code=code))


def fill(syncmill):
    """Use every kind of record, and return their ids."""
    for folder in ("/mnt/project", "/mnt/home/dotfiles"):
        syncmill.run("sh", "-c", f"cd {folder} && git init -q -b main --template= && git add . && git commit -qm Start")
    syncmill("trust")
    ids = _commit_and_publish(syncmill) | _talk_and_review(syncmill) | _run_and_plan(syncmill)
    _sync(syncmill)
    return ids


def _commit_and_publish(syncmill):
    syncmill.run("git", "init", "-q", "--bare", "--template=", "/mnt/forge.git")
    syncmill.run("git", "remote", "add", "origin", ADDRESS)
    syncmill.run("git", "config", "url./mnt/forge.git.insteadOf", ADDRESS)
    syncmill.run("git", "push", "-q", "origin", "main")
    ids = {"published": syncmill("run", "-a", "one", "Publish this")["id"]}
    syncmill("pr")
    ids["committed"] = syncmill("run", "-a", "committer", "Commit this")["id"]
    syncmill("apply", "--commit")
    return ids


def _talk_and_review(syncmill):
    ids = {"needs_input": syncmill("run", "-a", "asker", "Convert the heights")["id"]}
    say = f"until test -e /mnt/listening; do sleep 0.1; done; {PYTHON} -m syncmill say 'Use tabs.'"
    with ThreadPoolExecutor() as pool:
        said = pool.submit(syncmill.run, "sh", "-c", say)
        ids["steered"] = syncmill("run", "-a", "listener", "Indent this")["id"]
        said.result()
    ids["handed_over"] = syncmill("run", "-s", "route", "-a", "limited", "-a", "two", "Hand this over")["id"]
    ids["reviewed"] = syncmill("run", "-a", "rounder", "Halve faster")["id"]
    ids["review"] = syncmill("review", ids["reviewed"], "-a", "critic", code=1)["id"]
    ids["tried"] = syncmill("run", "-a", "two", "Try this out")["id"]
    trial = syncmill.run(PYTHON, "-m", "syncmill", "open", "--path").strip()
    syncmill.run("sh", "-c", 'echo mine > "$0/mine.txt"', trial)
    syncmill("status")
    return ids


def _run_and_plan(syncmill):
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
    syncmill.run("sh", "-c", "until find /mnt/home -name typed.txt | grep -q .; do sleep 0.1; done; tmux kill-server")
    return ids


def _sync(syncmill):
    syncmill.run("sh", "-c", "mkdir ~/.gemini && ln -s ../dotfiles/GEMINI.md ~/.gemini/GEMINI.md")
    syncmill("sync", "share", "/mnt/home/dotfiles/syncmill")
    syncmill("sync", "mcp", "add", "gauge", "--url", "https://gauge.example/mcp")
    for verb in (["sync"], ["sync", "mcp", "sync"], ["sync", "skills", "sync"]):
        syncmill(*verb)
    canon = syncmill.directory / "home/.config/syncmill/canon.md"
    canon.write_text(canon.read_text().replace("in prose.\n", "in prose.\n- Name things well.\n"))
    syncmill("sync")
    syncmill("sync", "project", "--only", "claude,codex")


def questions(ids):
    yield from ("runs list", "report list", "stats", "room list", "workflow list", "board list", "board decisions")
    yield from ("memory list", "memory list --global", "session isolated-list", "sync status", "sync mcp list")
    yield from ("trust --show", "open --list", "sync project --check")
    runs = "applied failed pending published committed needs_input steered handed_over reviewed review tried"
    yield from (f"runs show {ids[name]}" for name in runs.split())
    yield from (f"diff {ids['applied']}-2", f"logs {ids['applied']}", f"room compare {ids['room']}")
    yield from (f"room show {ids['room']}", f"workflow status {ids['completed']}", f"board show {ids['item']}")


def _anonymous(member):
    return None if "/tmux-" in member.name else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    sample = Path(__file__).with_name(f"{__version__}.tar.xz")
    if sample.exists():
        sys.exit(f"{sample} exists. Raise the version first: the sample of a release never changes.")
    with tempfile.TemporaryDirectory() as scratch:
        root, tools = Path(scratch, "sample"), Path(scratch, "tools")
        for name, text in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        tools.mkdir(0o700)
        for name in _TOOLS.split():
            os.symlink(shutil.which(name), tools / name)
        os.symlink(sys.executable, tools / "python3")
        with Mounted(root, str(tools), tools) as syncmill:
            ids = fill(syncmill)
            answers = {question: syncmill(*question.split()) for question in questions(ids)}
        (root / "expected.json").write_text(json.dumps({"ids": ids, "answers": answers, "pulls": syncmill.forge.pulls}))
        with tarfile.open(sample, "w:xz") as archive:
            archive.add(root, ".", filter=_anonymous)
    print(f"Wrote {sample}")


if __name__ == "__main__":
    main()
