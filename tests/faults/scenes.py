"""The commands under test, each with the way to recover and to finish that its page of the manual gives."""

import json
import os
import shutil
from pathlib import Path

from agent_home import AgentHome

_LIKE_THE_OTHERS = "Documents .junie .copilot .codeium .kiro .config/crush .config/zed .config/amp".split()


class Scene:
    is_all_or_nothing = False
    resumes = False
    sandbox = "auto"
    takes_mounts = True
    """False if it needs a second process, which would not see the command's private mounts."""

    def __init__(self, cli, repo, attempts, user_files):
        self.cli, self.repo, self.attempts, self.user_files = cli, repo, attempts, user_files

    def build(self):
        """Return the command."""
        raise NotImplementedError

    def begin(self):
        """Set up what is not in the scene's files, before each play."""

    def close(self):
        """End whatever `build` started."""

    def may_vary(self, name):
        return False

    def facts(self):
        """Describe what the user has besides files, or in files that may vary. It is checked as their files are."""
        return {}

    def may_be_meanwhile(self, name, file):
        """True for a version of a file that is neither the old nor the new, and that recovery must take away."""
        return False

    def recover(self):
        self.cli("recover")

    def go_on_working(self):
        self.repo.write("mine.txt", "typed after the mishap\n")

    def finish(self):
        """Do what is left, and describe the end."""
        raise NotImplementedError

    def _prepare_for_agents(self):
        os.environ["SYNCMILL_SANDBOX__MODE"] = self.sandbox
        self.attempts.hire("ann", "bob")
        self.cli.gate("test -s a.txt")
        self.repo.replace("a.txt", "line 20\n", "not committed\n")
        self.repo.write("mine.txt", "not tracked\n")


class FirstRun(Scene):
    """With no state home yet."""

    sandbox = "off"
    command = ("run", "make-it", "-s", "compete", "--selection", "priority")

    def build(self):
        self._prepare_for_agents()
        return self.command

    def finish(self):
        run = self.cli.json(*self.command)
        outcomes = [(each["agent"], each["verdict"], each["files"]) for each in run["candidates"]]
        return self.user_files() | {"state": run["state"], "candidates": sorted(outcomes)}


class Run(FirstRun):
    sandbox = "auto"

    def build(self):
        self._prepare_for_agents()
        self.cli("run", "make-earlier", "-s", "compete")
        self.repo.write("b.txt", "edited since\n")
        return self.command


class Apply(Scene):
    is_all_or_nothing = True
    verb, wanted = "apply", "applied"

    def build(self):
        self.repo.commit({f"d{n % 3}/f{n}": f"{n}\n" for n in range(9)} | {"gone/x": "x\n", "file": "f\n"})
        self.cli.run(
            "sed -i 's/line 2$/theirs/' a.txt; for f in d?/*; do echo more >> $f; done; chmod +x b.txt\n"
            "rm -r gone file src; mkdir -p file new/deep; echo a > file/a; echo b > new/deep/b; echo c > src; ln -s b.txt link"
        )
        self.repo.replace("a.txt", "line 18\n", "mine\n")
        return [self.verb]

    def finish(self):
        if (state := self.cli.json("runs", "show")["state"]) != self.wanted:
            state = self.cli.json(self.verb)["state"]
        return self.user_files() | {"state": state}


class Undo(Apply):
    verb, wanted = "undo", "pending"

    def build(self):
        command = super().build()
        self.cli("apply")
        self.repo.replace("a.txt", "line 12\n", "mine, since the apply\n")
        return command


class Branch(Scene):
    command = ("apply", "--branch", "result")

    def build(self):
        self.cli.run("echo more >> a.txt; echo new > new.txt")
        return self.command

    def may_vary(self, name):
        """A commit's id depends on the time."""
        return name.startswith(("project/.git/objects/", "project/.git/logs/")) or name.endswith("refs/heads/result")

    def finish(self):
        if self.cli.json("runs", "show")["state"] != "applied":
            self.cli(*self.command)
        return self.user_files() | {"tree": self.repo.git("rev-parse", "result^{tree}")}


class Room(Scene):
    resumes = True
    sandbox = "off"

    def build(self):
        self._prepare_for_agents()
        self.room = self.cli.json("room", "create", "make-it")["id"]
        return ["room", "round", self.room]

    def recover(self):
        self.cli("room", "recover", self.room)

    def finish(self):
        runs = self.cli.json("runs", "list")
        is_done = runs and runs[0]["state"] == "pending"
        run = self.cli.json("runs", "show") if is_done else self.cli.json("room", "round", self.room)
        passed = [(each["agent"], each["files"]) for each in run["candidates"] if each["verdict"] == "passed"]
        return self.user_files() | {"state": run["state"], "passed": sorted(passed)}


class Workflow(Scene):
    resumes = True

    def build(self):
        self._prepare_for_agents()
        nodes = [
            {"id": "left", "agent": "ann", "prompt": "make-left"},
            {"id": "right", "agent": "bob", "prompt": "make-right"},
            {"id": "both", "agent": "ann", "prompt": "make-both", "needs": ["left", "right"]},
        ]
        self.cli(
            "workflow", "plan", "--file", "-", stdin=json.dumps({"goal": "Go", "nodes": nodes, "final_node": "both"})
        )
        return ["workflow", "run"]

    def recover(self):
        self.state = self.cli.json("workflow", "status")["state"]

    def finish(self):
        if self.state != "completed":
            self.cli("workflow", "run" if self.state == "planned" else "resume")
        return self.user_files() | {"patch": self.cli("diff").stdout}


class Board(Scene):
    resumes = True
    command = ("board", "run", "--loop", "-a", "ann")

    def build(self):
        self._prepare_for_agents()
        first = self.cli.json("board", "add", "make-first")["id"]
        self.cli("board", "add", "make-second", "--depends-on", first)
        return self.command

    def recover(self):
        self.items = self.cli.json("board", "list")

    def finish(self):
        for item in self.items:
            if item["state"] == "blocked":
                self.cli("board", "update", item["id"], "--state", "planned")
        self.cli(*self.command)
        items = self.cli.json("board", "list")
        ends = {item["task"]: (item["state"], item["code"]) for item in items}
        return self.user_files() | ends | {"patch": self.cli("diff", items[0]["run"] or "none", code=None).stdout}


class Migration(Scene):
    def build(self):
        os.environ["PYTHONPATH"] = str(Path(__file__).with_name("stand_in"))
        self.repo.write("notes.jsonl", "".join(f'{{"text": "Note number {n}"}}\n' for n in range(120)))
        self.cli("memory", "import", "notes.jsonl")
        self.name = self.cli.json("memory", "migration", "plan", "--from", "builtin", "--to", "langgraph")["id"]
        return ["memory", "migration", "apply", self.name]

    def recover(self):
        self.cli("memory", "migration", "apply", self.name)

    def finish(self):
        exports = {
            backend: self.cli("memory", "export", env={"SYNCMILL_MEMORY__BACKEND": backend}).stdout
            for backend in ("builtin", "langgraph")
        }
        return self.user_files() | exports


class Sync(Scene):
    """The command is its own recovery, and `revert` must still leave no trace."""

    command = ("sync",)

    def build(self):
        self.home = AgentHome(self.cli)
        for name in _LIKE_THE_OTHERS:
            shutil.rmtree(self.home.path / name)
        # The scanner compiles its rules once, which is no part of the work.
        self.home.sync("--dry-run")
        return self.command

    def recover(self):
        pass

    def go_on_working(self):
        path = self.home.path / ".codex/AGENTS.md"
        path.write_bytes(b"- Typed after the mishap.\n\n" + path.read_bytes())

    def finish(self):
        self.cli(*self.command)
        synced = self.user_files()
        self.cli("sync", "revert")
        return synced | {f"{name}, after a revert": each for name, each in self.user_files().items()}


class SyncOfEdits(Sync):
    def build(self):
        super().build()
        self.home.sync()
        self.home.replace(".gemini/GEMINI.md", "<!-- syncmill:end", "\n- Typed inside the block.\n<!-- syncmill:end")
        self.home.remember("new", "Likes short commit subjects.")
        (self.home.path / ".roo/rules/tone.md").unlink()
        return self.command


class McpSync(Sync):
    command = ("sync", "mcp", "sync")

    def build(self):
        super().build()
        self.home.sync("mcp", "add", "old", "--", "old-server")
        self.home.sync("mcp", "sync", "--only", "claude,codex,goose")
        self.home.sync("mcp", "remove", "old")
        self.home.sync("mcp", "add", "new", "--env", "API_TOKEN=invented-4471", "--", "new-server")
        return self.command


class SkillsSync(Sync):
    command = ("sync", "skills", "sync")

    def build(self):
        super().build()
        self.home.write(".claude/skills/release-notes/scripts/list.sh", "git log\n")
        self.home.write(".claude/commands/review.md", "---\ndescription: Review\n---\nReview $ARGUMENTS\n")
        return self.command


class Revert(SkillsSync):
    def build(self):
        super().build()
        self.home.sync()
        self.home.sync(*self.command[1:])
        self.home.sync("mcp", "add", "new", "--env", "API_TOKEN=invented-4471", "--", "new-server")
        self.home.sync("mcp", "sync")
        self.home.replace(".gemini/GEMINI.md", "<!-- syncmill:end", "\n- Typed inside the block.\n<!-- syncmill:end")
        return ["sync", "revert"]

    def finish(self):
        self.cli("sync", "revert")
        return self.user_files()
