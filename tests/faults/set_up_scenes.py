"""Syncs of a project's set-up, and of a home that an earlier release had synced."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from agent_home import slug
from faults.scenes import Scene, Sync
from harness import Repo


def _described(name, body):
    return f"---\nname: {name}\ndescription: For {name}.\n---\n{body}\n"


def _servers(*names):
    return json.dumps({"mcpServers": {name: {"command": f"{name}-server"} for name in names}})


class ProjectSync(Scene):
    """Copies are added, changed and removed. The command is its own recovery, and `--revert` must leave no trace."""

    command = ("sync", "project", "--only", "claude,codex,gemini,cursor")

    def build(self):
        self.repo.commit(
            {
                "CLAUDE.md": "- Round half to even.\n",
                ".claude/rules/tone.md": "Be brief.\n",
                ".claude/skills/tidy/SKILL.md": _described("tidy", "Sweep."),
                ".claude/agents/critic.md": _described("critic", "Be frank."),
                ".mcp.json": _servers("old"),
                ".gemini/settings.json": '{\n  // Mine.\n  "theme": "dark"\n}\n',
            }
        )
        self.cli("sync", "project", "--only", "claude,codex,gemini")
        self.repo.git("rm", "-q", ".claude/agents/critic.md")
        self.repo.commit(
            {
                "CLAUDE.md": "- Round half up.\n",
                "src/CLAUDE.md": "- No floats here.\n",
                ".claude/skills/tidy/go.sh": "git clean -n\n",
                ".claude/commands/fix.md": _described("fix", "Fix $ARGUMENTS."),
                ".mcp.json": _servers("new"),
            }
        )
        return self.command

    def recover(self):
        pass

    def go_on_working(self):
        """Change originals again, so that a copy from the interrupted sync is neither the old nor the newest."""
        self.repo.write("CLAUDE.md", "- Typed after the mishap.\n")
        self.repo.write(".mcp.json", _servers("newest"))
        (self.repo.path / "src/CLAUDE.md").unlink()

    def finish(self):
        self.cli(*self.command)
        self.cli("sync", "project", "--check")
        synced = self.user_files()
        self.cli("sync", "project", "--revert")
        return synced | {f"{name}, after a revert": file for name, file in self.user_files().items()}


class Upgrade(Sync):
    """The first command on the home that 0.3.0 stored, with an edit in a block. It migrates the database too."""

    def build(self):
        # The scanner compiles its rules once, which is no part of the work.
        self.home = Repo(self.cli.home)
        self.home.write(".claude/CLAUDE.md", "- A rule.\n")
        self.cli("sync", "--dry-run")
        self._unpack()
        self.home.replace(".codex/AGENTS.md", "\n## Notes", "- Typed inside the old block.\n\n## Notes")
        self._old = {name: (self.home.path / name).read_bytes() for name in (".claude/CLAUDE.md", ".codex/AGENTS.md")}
        return self.command

    def may_be_meanwhile(self, name, file):
        """A file that is to get private text is made private first."""
        return name in self._old and file == (0o600, self._old[name])

    def _unpack(self):
        root = self.home.path.parent
        shutil.rmtree(self.repo.path)
        shutil.rmtree(self.cli.state, ignore_errors=True)
        with tarfile.open(Path(__file__).parents[1] / "stored/0.3.0.tar.xz") as archive:
            archive.extractall(root, filter="tar")
        (self.home.path / ".local/share/syncmill").rename(self.cli.state)
        projects = self.home.path / ".claude/projects"
        (projects / "-mnt-project").rename(projects / slug(self.repo.path))
        # It was made at /mnt. Its paths are changed without syncmill, which would migrate it.
        with closing(sqlite3.connect(self.cli.state / "state.db")) as database, database:
            for table, column in (("sync", "record"), ("projects", "path")):
                for old, new in (("/mnt/", f"{root}/"), ("-mnt-project", slug(self.repo.path))):
                    database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
        self._stored = json.loads((root / "expected.json").read_text())["answers"]

    def finish(self):
        self.cli(*self.command)
        assert self.home.read(".claude/CLAUDE.md").count("Typed inside the old block") == 1, "the edit is lost"
        for question in ("runs list", "board list", "memory list"):
            found = [record["id"] for record in self.cli.json(*question.split())]
            assert found == [record["id"] for record in self._stored[question]], f"`{question}` has changed"
        return super().finish()
