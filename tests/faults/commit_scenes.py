"""The commands that make commits: on the checked-out branch, and for a pull request."""

import os
import re

from faults.forge import ADDRESS, Forge
from faults.scenes import Scene
from harness import Repo

# A commit's id depends on the time, and the index holds the times of files.
_GITS_OWN = re.compile(r"project/\.git/(objects/|logs/|refs/|index$|.*\.lock$)")
_COMMIT_ID = re.compile(r"\b[0-9a-f]{10}\b")


def _history(repo):
    """List the commits of every ref, without their ids."""
    return repo.git("log", "--all", "--topo-order", "--format=%D: %T %B")


class _WithGit(Scene):
    def may_vary(self, name):
        return _GITS_OWN.match(name)

    def hook(self, name, script):
        self.repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self.repo.path / ".git/hooks" / name).chmod(0o755)

    def _git_locks(self):
        """List the lock files of git's own. One stays if git itself is killed, and git tells the user to remove it."""
        return [*self.repo.path.parent.glob("*.git/**/*.lock"), *self.repo.path.glob(".git/**/*.lock")]

    def _remove_git_locks(self):
        for lock in self._git_locks():
            lock.unlink(missing_ok=True)


class Commit(_WithGit):
    """The user has staged and unstaged work in a file of the result, and hooks that must not see it."""

    is_all_or_nothing = True
    command = ("apply", "--commit")
    wanted = "applied"

    def build(self):
        self.cli.run("sed -i 's/line 2$/theirs/' a.txt; chmod +x b.txt; rm -r src; mkdir new; echo new > new/file")
        self._shown_to_hooks = self.repo.read("a.txt").replace("line 2\n", "theirs\n").encode()
        self.repo.replace("a.txt", "line 12\n", "mine, staged\n")
        self.repo.git("add", "a.txt")
        self.repo.replace("a.txt", "line 18\n", "mine, not staged\n")
        self.hook("pre-commit", "sleep 0.05; ! grep -q mine a.txt")
        self.hook("commit-msg", 'printf "\\nChecked-by: the hook\\n" >> "$1"')
        return self.command

    def facts(self):
        return {"index": self.repo.git("ls-files", "--stage"), "history": _history(self.repo)}

    def may_be_meanwhile(self, name, file):
        return name == "project/a.txt" and file and file[1] == self._shown_to_hooks

    def recover(self):
        done = self.cli("recover", code=None)
        assert done.returncode == 0 or ".lock" in done.stderr, done.stderr
        self._remove_git_locks()
        if done.returncode:
            self.cli("recover")

    def finish(self):
        if self.cli.json("runs", "show")["state"] != self.wanted:
            self.cli(*self.command)
        self.repo.git("fsck", "--connectivity-only")
        return self.user_files() | {"state": self.cli.json("runs", "show")["state"]}


class UndoCommit(Commit):
    command = ("undo",)
    wanted = "pending"

    def build(self):
        super().build()
        self.cli("apply", "--commit")
        return self.command


class PullRequest(_WithGit):
    """The command is its own recovery. The run began with uncommitted work, so the gate runs before the push."""

    def build(self):
        self.forge = Forge(Repo.create(self.repo.path.with_name("forge.git"), "--bare"))
        os.environ.update(self.forge.variables)
        self.repo.git("remote", "add", "origin", ADDRESS)
        self.repo.git("config", f"url.{self.forge.bare.path}.insteadOf", ADDRESS)
        self.repo.git("push", "-q", "origin", "main")
        self.cli.gate("test -s a.txt")
        self.repo.write("mine.txt", "not tracked\n")
        self.cli.run("echo more >> a.txt; echo new > new.txt; echo Added a line.")
        self.hook("pre-push", "sleep 0.1")
        self._pulls = []
        return ["pr"]

    def begin(self):
        self.forge.pulls = list(self._pulls)

    def close(self):
        self.forge.server.stop()

    def facts(self):
        pulls = [(pull["title"], pull["head"]["ref"], _COMMIT_ID.sub("ID", pull["body"])) for pull in self.forge.pulls]
        return {
            "index": self.repo.git("ls-files", "--stage"),
            "local branches": self.repo.git("branch", "--verbose"),
            "the forge's history": _history(self.forge.bare),
            "pull requests": pulls,
        }

    def recover(self):
        self._remove_git_locks()
        self.cli("pr")

    def finish(self):
        self.forge.bare.git("fsck", "--connectivity-only")
        assert len(self.forge.pulls) == 1, f"there are {len(self.forge.pulls)} pull requests"
        return self.user_files() | {"published": self.cli.json("runs", "show")["published"]}


class SecondPush(PullRequest):
    """A follow-up adds a commit, and changes a body that someone has written in."""

    def build(self):
        command = super().build()
        self.cli(*command)
        (pull,) = self.forge.pulls
        self._pulls = [pull | {"body": "Read me first.\n\n" + pull["body"].replace("Added a", "Reworded a")}]
        self.cli.agents(solo="echo again >> b.txt; echo Added another.")
        self.cli("continue", "Do more")
        return command
