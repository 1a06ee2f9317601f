"""Machines with homes of their own, whose agents' files are links into clones of one dotfiles repository."""

import os
import subprocess

from harness import Repo, contents

STYLE = "# Style\n\n- Write British English.\n- Use tabs.\n- Keep functions short.\n"
SAFETY = "# Safety\n\n- Ask before adding a dependency.\n- Never force-push.\n"
CANON = ".config/syncmill/canon.md"
CLAUDE, PLAIN, OTHER = "dotfiles/CLAUDE.md", "dotfiles/AGENTS.md", "dotfiles/OTHER.md"
LINKS = {
    "claude": (".claude/CLAUDE.md", CLAUDE),
    "codex": (".codex/AGENTS.md", PLAIN),
    "plain": (".plain/AGENTS.md", PLAIN),
    "other": (".other/AGENTS.md", OTHER),
}
# A tool of the user's own has only its one file, so it gets a repository block whatever channels the others have.
_SETTINGS = "".join(
    f'[sync.targets.{name}]\ndirectory = "~/.{name}"\nfile = "AGENTS.md"\n' for name in ("plain", "other", "private")
)


def make_origin(path, files):
    """Make the repository that the machines push to."""
    first = Repo.create(path / "first")
    first.commit({name.removeprefix("dotfiles/"): text for name, text in files.items()})
    first.git("clone", "-q", "--bare", ".", str(path / "origin"))
    return path / "origin"


class Machine(Repo):
    """A home with these tools. `private` is always among them, with a file that is in no repository."""

    def __init__(self, cli, path, origin, tools=("claude", "plain")):
        super().__init__(path)
        self.cli = cli
        self.tools = (*tools, "private")
        self.write(".config/syncmill/config.toml", _SETTINGS)
        self.write(".private/AGENTS.md", "")
        self.git("clone", "-q", str(origin), "dotfiles")
        self.dotfiles = Repo(path / "dotfiles")
        for link, tracked in (LINKS[tool] for tool in tools):
            (path / link).parent.mkdir()
            (path / link).symlink_to(f"../{tracked}")

    def sync(self, *arguments, **options):
        variables = {"HOME": self.path, "XDG_CONFIG_HOME": self.path / ".config", "SYNCMILL_HOME": self.path / "state"}
        variables["XDG_DATA_HOME"] = self.path / ".local/share"
        environment = {name: str(value) for name, value in variables.items()}
        return self.cli("sync", *arguments, cwd=self.path, env=environment, **options).stdout

    def changes(self):
        return self.dotfiles.git("status", "--porcelain")

    def commit(self):
        if self.changes():
            self.dotfiles.commit()

    def pull(self):
        """Commit and pull, and return the files that are then in conflict."""
        self.commit()
        pull = ["git", "pull", "-q", "--no-rebase", "--no-edit"]
        done = subprocess.run(pull, cwd=self.dotfiles.path, capture_output=True, text=True)
        conflicts = self.dotfiles.git("diff", "--name-only", "--diff-filter=U").split() if done.returncode else []
        assert conflicts or not done.returncode, done.stderr
        return conflicts

    def push(self):
        self.commit()
        self.dotfiles.git("push", "-q")

    def turn(self):
        """Pull, sync and push. Return what the sync changed in the repository."""
        assert self.pull() == []
        self.sync()
        changes = self.changes()
        self.push()
        return changes

    def loads(self, tool):
        """All the instructions that a tool gets."""
        folder = self.path / f".{tool}"
        paths = [*folder.glob("*.md"), *folder.glob("rules/*.md"), *folder.glob("config.toml")]
        return "\n".join(path.read_text() for path in paths)

    def having(self, text):
        """The tools that get a text."""
        return {tool for tool in self.tools if text in self.loads(tool)}

    def in_git(self, text):
        """The files of the dotfiles that have a text."""
        found = contents(self.dotfiles.path).items()
        return {name for name, (_, content) in found if os.fsencode(text) in content}

    def remember(self, name, text, kind="user"):
        self.write(f".claude/projects/-x/memory/{name}.md", f"---\nname: {name}\ntype: {kind}\n---\n{text}\n")
