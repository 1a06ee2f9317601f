"""Reaching a forge's API through its own program, `gh` or `glab`, which keeps the user's login."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.forges.api import TIMEOUT_SECONDS, Api, Reply
from syncmill.forges.common import git_settings_as_variables
from syncmill.forges.remotes import Location
from syncmill.system import debug
from syncmill.system.git import unrouted_environment
from syncmill.system.problem import Problem
from syncmill.system.secrets import environment_values

# These would put colours or a trace in what we read, or lead to another repository.
_DROPPED = (
    "CLICOLOR_FORCE",
    "FORCE_COLOR",
    "GH_FORCE_TTY",
    "DEBUG",
    "GH_DEBUG",
    "GLAB_DEBUG",
    "GLAB_DEBUG_HTTP",
    "GH_REPO",
)
_HEAD = re.compile(rb"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")
_NO_LOGIN = re.compile(r"unauthenticated|auth login|invalid_grant|GH_TOKEN environment", re.IGNORECASE)
_NO_JSON = re.compile(r"invalid character|end of JSON input|cannot unmarshal")
_NO_CONNECTION = re.compile(r"dial tcp|error connecting|connection re|timeout|x509|tls:|\bEOF\b", re.IGNORECASE)


class ProgramApi(Api):
    """The API of one server, by way of `PROGRAM api`."""

    def __init__(self, program: str, location: Location, root: Path, variables: Mapping[str, str]) -> None:
        super().__init__(location.host, f"Run `{program} auth login --hostname {location.host}`.")
        self._program = program
        self._server = location.server
        self._root = root
        inherited = {name: value for name, value in unrouted_environment().items() if name not in _DROPPED}
        self._environment = inherited | {"NO_COLOR": "1", **variables}

    def secrets(self) -> set[str]:
        return environment_values(self._environment)

    def send(self, method: str, path: str, body: bytes | None) -> Reply:
        return self.reply_in(self.call_api(method, path, body))

    def call_api(self, method: str, path: str, body: bytes | None, *options: str) -> subprocess.CompletedProcess[bytes]:
        arguments = ["api", path, "--hostname", self.host, "--method", method, "--include", *options]
        if body is not None:
            arguments += ["--header", "Content-Type: application/json", "--input", "-"]
        return self.run(arguments, body or b"")

    def reply_in(self, done: subprocess.CompletedProcess[bytes]) -> Reply:
        """Read the HTTP reply that the program printed."""
        head = _HEAD.match(done.stdout)
        if head is None:
            raise self.failure(done)
        fields = (line.partition(":") for line in head[2].decode(errors="replace").splitlines())
        headers = {name.lower(): value.strip() for name, _, value in fields}
        reply = Reply(int(head[1]), headers, done.stdout[head.end() :])
        if done.returncode and reply.status < 300:  # the reply was cut short, or GraphQL found fault
            raise self.failure(done)
        return reply

    def run(self, arguments: Sequence[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run the program, and return its result even if it fails."""
        argv = [self._path(), *arguments]
        debug.log_command("forge", argv, self._root, self._environment)
        try:
            return subprocess.run(
                argv, input=stdin, capture_output=True, cwd=self._root, env=self._environment, timeout=TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise self.unreachable(f"{self._program} had no answer in {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise Problem(f"cannot run {argv[0]}: {error.strerror}", f"Install {self._program} again.") from None

    def failure(self, done: subprocess.CompletedProcess[bytes]) -> Problem:
        """Explain why the program printed no whole reply."""
        said = done.stderr.decode(errors="replace").strip()
        if _NO_LOGIN.search(said):
            return Problem(f"you are not logged in to {self.host}", self.login_hint)
        if _NO_CONNECTION.search(said):
            return self.unreachable(said)
        if not done.returncode or _NO_JSON.search(said):
            return self.garbled(said or f"{self._program} printed no reply")
        hint = f"`{self._program} auth status` checks its login and its settings."
        return Problem(f"{self._program} failed: {self.quote(said) or f'exit code {done.returncode}'}", hint)

    def git_variables(self) -> dict[str, str]:
        """Have git ask the program for this server's login."""
        key = f"credential.{self._server}.helper"
        # The empty value clears the user's own helpers, which git would otherwise tell to store the token.
        return git_settings_as_variables([(key, ""), (key, f"!{shlex.quote(self._path())} auth git-credential")])

    def _path(self) -> str:
        path = shutil.which(self._program)
        if path is None:
            raise Problem(
                f"{self.host} is reached through `{self._program}`, which is not installed",
                f"Install it, and run `{self._program} auth login --hostname {self.host}`.",
            )
        return path
