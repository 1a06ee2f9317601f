"""A repository, a throw-away HOME and the real CLIs, with a scripted model behind them. See README.md."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from syncmill.agents.driver import Quoted, Reply

Json = dict[str, Any]

AGENTS = ("claude", "codex", "kimi-code", "gemini", "opencode", "qwen")
MORE_AGENTS = ("copilot", "pi", "cline", "vibe", "kilo", "droid")
"""Installed and set up only in a rig that asks for `more`."""

# Read on import, because every test runs with a cleared environment.
_CACHE = Path(
    os.environ.get("SYNCMILL_AGENTS_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "syncmill-agents")
)
_PATH = os.pathsep.join([str(_CACHE / "node/bin"), os.environ.get("PATH", os.defpath)])
_HERE = Path(__file__).parent


def key(agent: str) -> str:
    """The API key that an agent sends, for a rule's `key`."""
    return f"stub-{agent.removesuffix('-code')}"


class Result(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class Rig:
    def __init__(
        self, directory: Path, rules: Sequence[Json], logged_out: Sequence[str] = (), *, more: bool = False
    ) -> None:
        stamp = _CACHE / ("more-clis" if more else "clis") / "installed"
        assert stamp.exists(), "run `sh tests/agents/install.sh` first"
        self.repo = directory / "repo"
        self.repo.mkdir(parents=True)
        self.variables: dict[str, str] = {}
        """What `syncmill` adds to the environment."""
        self.prefix: list[str] = []
        """A command that `syncmill` runs under."""
        self._log = directory / "requests.jsonl"
        self._log.touch()
        (directory / "rules.json").write_text(json.dumps(rules))
        self._relay = subprocess.Popen(
            [
                *(sys.executable, _HERE / "with-agents", "--bin", _CACHE / "clis/node_modules/.bin"),
                *(("--more", "--bin", _CACHE / "more-clis/bin") if more else ()),
                *("--rules", directory / "rules.json", "--log", self._log),
                *(f"--logged-out={agent.removesuffix('-code')}" for agent in logged_out),
                *("--", sys.executable, _HERE / "relay.py"),
            ],
            env={"PATH": _PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.home = Path(self._answer())
        self.git("init", "--quiet")
        self.commit({"README.md": "A sample project.\n"})

    def close(self) -> None:
        try:
            self._relay.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._relay.terminate()
            self._relay.communicate()

    def _answer(self) -> Any:
        line = self._relay.stdout.readline()
        assert line, "the rig has ended: see stderr"
        return json.loads(line)

    def run(self, *argv: str | Path, stdin: str = "") -> Result:
        """Run any command inside the rig, in the repository."""
        print(json.dumps([list(map(str, argv)), str(self.repo), stdin]), file=self._relay.stdin, flush=True)
        return Result(*self._answer())

    def git(self, *arguments: str) -> str:
        result = self.run("git", *arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def commit(self, files: Mapping[str, str | Json]) -> None:
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(content if isinstance(content, str) else json.dumps(content))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Add files")

    def syncmill(self, *arguments: str | Path, exit_code: int = 0) -> Result:
        assignments = [f"{name}={value}" for name, value in self.variables.items()]
        result = self.run(*self.prefix, "env", *assignments, Path(sys.executable).with_name("syncmill"), *arguments)
        assert result.exit_code == exit_code, result.stderr + result.stdout
        return result

    def agree_to_no_sandbox(self) -> None:
        """Record the yes that a user would give where no sandbox works."""
        script = "from syncmill.system import consent; consent.agree('unconfined', {'allowed': True})"
        assert self.run(sys.executable, "-c", script).exit_code == 0

    def json(self, *arguments: str | Path, exit_code: int = 0) -> Any:
        return json.loads(self.syncmill(*arguments, "--json", exit_code=exit_code).stdout)

    def ask(self, agent: str, *prompt: str | Quoted, **options: object) -> Reply:
        """Call the library's `ask` in the repository itself, with the options of `ask_once.Question`."""
        question = msgspec.json.encode({"agent": agent, "prompt": prompt, **options}).decode()
        result = self.run(sys.executable, _HERE / "ask_once.py", stdin=question)
        assert result.exit_code == 0, result.stderr
        print(result.stderr[-4000:])  # shown if the test fails
        return msgspec.json.decode(result.stdout, type=Reply)

    def requests(self, agent: str) -> list[Json]:
        """What the model has received from an agent, oldest first."""
        entries = map(json.loads, self._log.read_bytes().split(b"\n")[:-1])  # the last may be half written
        return [entry for entry in entries if entry.get("key") == key(agent)]

    def sent(self, agent: str) -> str:
        """Every string in the agent's latest request: instructions, history and prompt."""
        return "\n".join(_strings(self.requests(agent)[-1]["body"]))


def _strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
