"""Reaching GitHub through `gh`: its own commands, its REST API and GraphQL."""

import re
import subprocess
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from syncmill.forges.api import Reply, Shape
from syncmill.forges.program_api import ProgramApi
from syncmill.forges.remotes import Location
from syncmill.system.problem import Problem

_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
# GraphQL answers 200 whatever is wrong, so these words stand for a status.
_STATUS_BY_WORDS = {
    "rate limit": 429,
    "submitted too quickly": 429,
    "could not resolve to a": 404,
    "not accessible by": 403,
    "already exists": 409,
    "graphql:": 422,
}

Data = TypeVar("Data")


class _Answer(Struct, Generic[Data]):
    data: Data


class GitHubApi(ProgramApi):
    """The API of github.com, or of a GitHub Enterprise server."""

    def __init__(self, location: Location, root: Path) -> None:
        super().__init__("gh", location, root, _QUIET)

    def send(self, method: str, path: str, body: bytes | None) -> Reply:
        done = self.call_api(method, path, body)
        # Newer releases print a coloured log only when told to, and older ones do not know the option.
        if method == "GET" and b"--allow-escape-sequences" in done.stderr:
            done = self.call_api(method, path, body, "--allow-escape-sequences")
        return self.reply_in(done)

    def command(self, *arguments: str, stdin: str = "") -> bytes:
        """Run one of gh's own commands, and return its output."""
        done = self.run(arguments, stdin.encode(errors="replace"))
        if done.returncode:
            raise self.failure(done)
        return done.stdout

    def read(self, shape: type[Shape], *arguments: str) -> Shape:
        """Run one of gh's own commands that prints JSON."""
        return self.decode(self.command(*arguments), shape)

    def graphql(self, query: str, shape: type[Shape], **variables: object) -> Shape:
        answer = self.post("graphql", {"query": query, "variables": variables}, _Answer[shape])  # type: ignore[valid-type]
        return answer.data

    def failure(self, done: subprocess.CompletedProcess[bytes]) -> Problem:
        said = done.stderr.decode(errors="replace")
        said = re.sub(r"(?m)^(Warning: .*|Creating .*pull request for .*)$", "", said).strip()
        status = next((status for words, status in _STATUS_BY_WORDS.items() if words in said.lower()), None)
        if told := re.search(r"(?:HTTP|status code:) ([45]\d\d):?", said):
            status, said = int(told[1]), said[told.end() :]
        if status is None:
            return super().failure(done)
        return self.problem_with(Reply(status, {}, msgspec.json.encode({"message": said})))
