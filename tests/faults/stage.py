"""A scene that is built once and played undisturbed, and then put back and played with a mishap, many times."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from faults.attempts import Attempts
from faults.mishaps import descendants, kill_descendants, tripwire
from harness import contents
from syncmill.system.files import remove

_DRAFT = re.compile(r"\.syncmill-\w+\.tmp$")
_EXCLUDED = re.compile(r"(?<=# syncmill:begin) .*?(?=# syncmill:end)")
_ORPHAN_SECONDS = 10


def differing(one, other):
    return {name: (one.get(name), other.get(name)) for name in one | other if one.get(name) != other.get(name)}


def _whole(file):
    """Describe a file without the lines of sync's block in `info/exclude`, which come and go one at a time."""
    return _EXCLUDED.sub("", repr(file))


class Stage:
    """State holds absolute paths, so every copy is played in the same place."""

    def __init__(self, scene_class, cli, repo, root, aside):
        self.cli, self.root, self.aside, self.saved = cli, root, aside, aside / "saved"
        self.attempts = Attempts(cli, aside / "agents")
        self.scene = scene_class(cli, repo, self.attempts, self.user_files)
        self.command = self.scene.build()
        subprocess.run(["cp", "-a", root, self.saved], check=True)
        self._rehearse()

    def _rehearse(self):
        self._begin()
        self.before, signatures, log = self.user_files(), self._signatures(), self.aside / "steps"
        done = subprocess.run(tripwire(self.command, log=str(log)), cwd=self.cli.directory, capture_output=True)
        assert done.returncode == 0, done.stderr
        self.steps, self.after = json.loads(log.read_text()), self.user_files()
        changed = {folder for path in differing(signatures, self._signatures()) for folder in path.parents}
        self.changed_folders = sorted(str(folder.relative_to(self.root)) for folder in changed & signatures.keys())
        self.scene.recover()
        self.scene.go_on_working()
        self.ending = self.scene.finish()

    def _begin(self):
        self.restore(self.saved)
        self.attempts.forget()
        self.scene.begin()

    def _signatures(self):
        paths = (
            path
            for path in self.root.rglob("*")
            if path.exists() and not {"objects", "workspaces"} & {*path.parts[:-1]}
        )
        return {path: path.is_dir() or path.stat().st_mtime_ns for path in paths}

    def restore(self, copy):
        for path in self.root.iterdir():
            remove(path)
        subprocess.run(["cp", "-a", f"{copy}/.", self.root], check=True)

    def user_files(self):
        """Everything but the state home: the checkout and its .git, the home, and the temporary folder."""
        while True:
            # A git command that has outlived its parent may remove a file of its own while they are read.
            with suppress(FileNotFoundError):
                found = self._read_files()
                break
        return {name: file for name, file in found.items() if not self.scene.may_vary(name)} | self.scene.facts()

    def _read_files(self):
        found = {}
        for top in [*self.cli.home.iterdir(), self.root / "project"]:
            if top.is_file():
                found[top.name] = top.read_bytes()
            elif top != self.cli.state:
                found |= {f"{top.name}/{name}": each for name, each in contents(top, with_git=True).items()}
                found |= {f"{top.name}/{os.path.relpath(path, top)}/": "folder" for path, _, _ in os.walk(top)}
        return found

    def play(self, mishap, chance):
        """What happened, and what was wrong afterwards. Nothing happened if the mishap missed."""
        self._begin()
        happened = "the command itself went wrong"
        try:
            happened = mishap(self, chance)
            self._check()
        except (AssertionError, TimeoutError, subprocess.TimeoutExpired) as failure:
            return happened or "the command finished", str(failure)[:3000]
        finally:
            kill_descendants()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        return happened, None

    def _check(self):
        torn = {}
        for name, (now, before) in differing(self.user_files(), self.before).items():
            is_scratch = _DRAFT.search(name) or name.startswith("tmp/")
            if is_scratch or self.scene.may_be_meanwhile(name, now):
                continue
            if _whole(now) not in (_whole(before), _whole(self.after.get(name))):
                torn[name] = now
        assert not torn, f"neither as before nor as after: {torn}"
        finished = self.attempts.finished()
        self.scene.recover()
        if self.scene.is_all_or_nothing:
            now = self.user_files()
            assert now in (self.before, self.after), f"half done after recovery: {differing(now, self.before)}"
        self._require_no_orphan()
        self.attempts.require_kept()
        self.scene.go_on_working()
        ending = self.scene.finish()
        assert ending == self.ending, f"it ends otherwise than undisturbed: {differing(ending, self.ending)}"
        if self.scene.resumes:
            self.attempts.require_not_repeated(finished)
        self._require_no_orphan()

    def _require_no_orphan(self):
        deadline = time.monotonic() + _ORPHAN_SECONDS
        while left := descendants():
            assert time.monotonic() < deadline, f"orphans: {[*map(_command_line, left)]}"
            time.sleep(0.02)


def _command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
