"""Real repositories, the real command in a process of its own, and scripted agents."""

import io
import json
import os
import shlex
import stat
import subprocess
import sys
import time
from pathlib import Path

import tomlkit

SYNCMILL = [sys.executable, "-m", "syncmill"]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def contents(root, *, with_git=False):
    """Every file under a directory, with its mode."""
    found = {}
    for directory, folders, names in os.walk(root):
        if not with_git:
            folders[:] = [name for name in folders if name != ".git"]
            names = [name for name in names if name != ".git"]
        for path in (Path(directory, name) for name in (*names, *folders)):
            name = str(path.relative_to(root))
            if path.is_symlink():
                found[name] = ("link", os.readlink(path))
            elif not path.is_dir():
                found[name] = (stat.S_IMODE(path.stat().st_mode), path.read_bytes() if path.is_file() else None)
    return found


def writes(files):
    """A script that writes these files."""
    return "\n".join(
        f"mkdir -p {shlex.quote(os.path.dirname(name) or '.')}; printf %s {shlex.quote(text)} > {shlex.quote(name)}"
        for name, text in files.items()
    )


class Repo:
    def __init__(self, path):
        self.path = path

    @classmethod
    def create(cls, path, *options):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", *options)
        return repo

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.path, check=True, stdout=subprocess.DEVNULL)

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def read(self, name):
        return (self.path / name).read_text()

    def replace(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def commit(self, files=None):
        for name, text in (files or {}).items():
            self.write(name, text)
        self.git("add", "-A")
        self.git("commit", "-qm", "Commit", "--allow-empty")


class Cli:
    warm_start = None

    def __init__(self, directory, home):
        self.directory, self.home = directory, home
        self.state = home / "state"
        self.settings = {}
        self._background = []

    def __call__(self, *arguments, code=0, cwd=None, env=None, stdin="", text=True):
        words, cwd, environment = [*map(str, arguments)], cwd or self.directory, {**os.environ, **(env or {})}
        stdin = stdin.encode(errors="surrogateescape")
        if self.warm_start and not any(name.startswith(("PYTHON", "LC_", "TZ")) for name in environment):
            done = subprocess.CompletedProcess(words, *self.warm_start.run(words, cwd, environment, stdin))
        else:
            argv = [*SYNCMILL, *words]
            done = subprocess.run(argv, cwd=cwd, env=environment, input=stdin, capture_output=True, timeout=120)
        if text:
            done.stdout, done.stderr = (
                io.TextIOWrapper(io.BytesIO(each)).read() for each in (done.stdout, done.stderr)
            )
        assert code is None or done.returncode == code, done.stderr
        assert "Traceback (most recent" not in str(done.stderr), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, **options):
        """The cause that a refused command gives, which must come with a hint."""
        done = self(*arguments, code=1, **options)
        cause, hint = done.stderr.splitlines()[-2:]
        assert cause.startswith("Error: ") and hint.startswith("Hint: "), done.stderr
        assert done.stdout == ""
        return cause.removeprefix("Error: ")

    def background(self, *arguments):
        process = subprocess.Popen(
            [*SYNCMILL, *map(str, arguments)],
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._background.append(process)
        return process

    def end_background(self):
        for process in self._background:
            if process.poll() is None:
                process.kill()
                process.communicate()

    def configure(self, **settings):
        """Add to the user's settings."""
        for key, value in settings.items():
            self.settings[key] = self.settings.get(key, {}) | value if isinstance(value, dict) else value
        (self.home / ".config/syncmill/config.toml").write_text(tomlkit.dumps(self.settings))

    def agents(self, **scripts):
        """Make these shell scripts the lineup. Each call's prompt is saved for `prompts`."""
        tables = {}
        for name, script in scripts.items():
            saved = self.home / "prompts" / name
            saved.mkdir(parents=True, exist_ok=True)
            header = f'PROMPT={saved}/$(ls {saved} | wc -l | tr -d " ")-$$; cat > "$PROMPT"'
            (self.home / f"{name}.sh").write_text(f"{header}\n{script}\n", errors="surrogateescape")
            tables[name] = {"command": ["sh", "-e", str(self.home / f"{name}.sh")]}
        self.configure(agents=tables, agent_priority=list(scripts))

    def prompts(self, name):
        saved = sorted((self.home / "prompts" / name).glob("*"), key=lambda path: int(path.name.split("-")[0]))
        return [path.read_text() for path in saved]

    def gate(self, *commands, **settings):
        self.configure(gate={"commands": list(commands), **settings})

    def run(self, script, *arguments, **options):
        """One run by an agent that does what the script says."""
        self.agents(solo=script)
        return self.json("run", "Do the task", *arguments, **options)

    def fake_claude(self, script):
        """Install a `claude` that speaks the real one's stream, and does what the script says."""
        (self.home / "claude.sh").write_text(script)
        program = self.home / "bin/claude"
        program.write_text(f'#!/bin/sh\nexec python3 "{Path(__file__).with_name("fake_claude.py")}" "$@"\n')
        program.chmod(0o755)

    def claude_calls(self):
        return [json.loads(line) for line in (self.home / "claude-calls").read_text().splitlines()]

    def workspaces(self):
        records = sorted(self.state.glob("workspaces/*/*/.state/location"))
        return [Path(record.read_text()) for record in records]
