"""Gemini's requests to its models. Its output has only their sums, at the end, and its session file has each one."""

import re
from pathlib import Path

from syncmill.agents.jsonl_tail import JsonlTail
from syncmill.agents.loose_json import at, count_at, text_at
from syncmill.model import ModelRequest


class SessionRequests:
    """Reads the requests that a session's file gains."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._tail = JsonlTail()
        self._counted: set[str] = set()

    def new(self, session: str | None) -> list[ModelRequest]:
        """Return the requests that were not there at the last reading."""
        if not (session and re.fullmatch(r"[\w-]+", session)):
            return []
        requests = []
        for path in sorted(self._home.glob(f"tmp/*/chats/session-*-{session[:8]}.jsonl")):
            for record in self._tail.new_records(path):
                # A message is written again whenever one of its tool calls moves on.
                if at(record, "tokens") and text_at(record, "id") not in self._counted:
                    self._counted.add(text_at(record, "id"))
                    requests.append(_request(record))
        return requests


def _request(message: object) -> ModelRequest:
    tokens = at(message, "tokens")
    return ModelRequest(
        text_at(message, "model") or None,
        input=count_at(tokens, "input"),
        cached=count_at(tokens, "cached"),
        output=count_at(tokens, "output") + count_at(tokens, "thoughts"),
    )


def output_tokens(stats: object) -> int:
    """Return the output in Gemini's sums. Thinking is billed as output, and only the total includes it."""
    return max(count_at(stats, "output_tokens"), count_at(stats, "total_tokens") - count_at(stats, "input_tokens"))


def other_requests(known: list[ModelRequest], stats: object) -> list[ModelRequest]:
    """Return, as one request for each model, what the sums hold beyond these: the router's and subagents' work."""
    models = at(stats, "models")
    if not isinstance(models, dict):
        return []
    others = []
    for model, sums in models.items():
        own = [request for request in known if request.model == model]
        rest = ModelRequest(
            model,
            input=count_at(sums, "input_tokens") - sum(request.input for request in own),
            cached=max(count_at(sums, "cached") - sum(request.cached for request in own), 0),
            output=max(output_tokens(sums) - sum(request.output for request in own), 0),
            is_sum=True,
        )
        if rest.input > 0:
            others.append(rest)
    return others
