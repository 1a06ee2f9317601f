"""A forge's HTTP API, however it is reached: typed replies, all their pages, and a `Problem` for each failure."""

import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from syncmill.forges.problems import ForgeUnavailable, Refused
from syncmill.forges.visible import visible_characters
from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import count, one_line

TIMEOUT_SECONDS = 60
MOST_PAGES = 1000
_PAGE_SIZE = 100

Shape = TypeVar("Shape")


class Reply(NamedTuple):
    """An HTTP reply. The names of its headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes


class Api(ABC):
    """The API of one server. A subclass carries the requests there."""

    page_size_parameter = "per_page"

    def __init__(self, host: str, login_hint: str) -> None:
        self.host = host
        self.login_hint = login_hint

    @abstractmethod
    def send(self, method: str, path: str, body: bytes | None) -> Reply:
        """Make one request, and return the reply whatever its status."""

    @abstractmethod
    def secrets(self) -> set[str]:
        """Return the tokens that no message may repeat."""

    def request(self, method: str, path: str, body: object = None) -> Reply:
        """Make one request, and refuse any reply but a success."""
        reply = self.send(method, path, None if body is None else msgspec.json.encode(body))
        debug.log("forge", "%s %s on %s: HTTP %d", method, path, self.host, reply.status)
        if not 200 <= reply.status < 300:
            raise self.problem_with(reply)
        return reply

    def get(self, path: str, shape: type[Shape]) -> Shape:
        return self.decode(self.request("GET", path).body, shape)

    def post(self, path: str, body: object, shape: type[Shape]) -> Shape:
        return self.decode(self.request("POST", path, body).body, shape)

    def get_all(self, path: str, shape: type[Shape], **query: str) -> list[Shape]:
        """Read every page of a list."""
        return self.get_all_within(path, list[shape] | None, lambda page: page or [], **query)  # type: ignore[valid-type]

    def get_all_within(
        self, path: str, page_shape: Any, items_of: Callable[[Any], list[Shape]], **query: str
    ) -> list[Shape]:
        """Read every page of a list that each reply holds somewhere within it.

        We count the pages ourselves, since the address in a `Link` header could lead anywhere.
        """
        # An item shows twice if another is added while we read.
        found: dict[bytes, Shape] = {}
        for number in range(1, MOST_PAGES + 1):
            parameters = urlencode({**query, self.page_size_parameter: _PAGE_SIZE, "page": number})
            reply = self.request("GET", f"{path}?{parameters}")
            known = len(found)
            for item in items_of(self.decode(reply.body, page_shape)):
                found[msgspec.json.encode(item)] = item
            if not self.has_next_page(reply, brought_more=len(found) > known):
                return list(found.values())
        raise self.endless()

    def has_next_page(self, reply: Reply, *, brought_more: bool) -> bool:
        return 'rel="next"' in reply.headers.get("link", "") or bool(reply.headers.get("x-next-page"))

    def log(self, path: str | None) -> str | None:
        """Read a job's log, unless it has none or that has expired."""
        if path is None:
            return None
        try:
            reply = self.request("GET", path)
        except Refused:
            return None
        return mask(visible_characters(reply.body.decode(errors="replace")), self.secrets(), keep_lines=True)

    def decode(self, body: bytes, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(body.decode(errors="replace"), type=shape)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self.garbled(str(error)) from None

    def garbled(self, detail: str) -> ForgeUnavailable:
        return ForgeUnavailable(
            f"{self.host} sent a reply that cannot be read ({self.quote(detail)})",
            "Try again. If it stays so, check `forge.kind`, and that no proxy or login page answers in its place.",
        )

    def endless(self) -> ForgeUnavailable:
        return self.garbled(f"a list has over {MOST_PAGES} pages")

    def unreachable(self, detail: str) -> ForgeUnavailable:
        return ForgeUnavailable(
            f"cannot reach {self.host}: {self.quote(detail)}",
            "Check your network and try again. If its web address is not the remote's, set `forge.addresses`.",
        )

    def rate_limited(self, headers: Mapping[str, str]) -> ForgeUnavailable:
        seconds = _seconds_to_wait(headers)
        wait = count(math.ceil(seconds / 60), "minute") if seconds else "a few minutes"
        return ForgeUnavailable(f"{self.host} says that you are over its rate limit", f"Try again in {wait}.", seconds)

    def quote(self, text: str) -> str:
        """Make what a server or a CLI said fit for a message."""
        return one_line(mask(text, self.secrets()))

    def problem_with(self, reply: Reply) -> Problem:
        status = reply.status
        message = self.quote(_message_in(reply.body))
        detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
        is_out_of_requests = reply.headers.get("x-ratelimit-remaining") == "0" or "rate limit" in message.lower()
        if status == 429 or (status == 403 and is_out_of_requests):
            return self.rate_limited(reply.headers)
        if status == 401:
            return Problem(f"you are not logged in to {self.host} ({detail})", self.login_hint)
        if status >= 500:
            return ForgeUnavailable(f"{self.host} is not working ({detail})", "Try again later.")
        if status < 400:
            return Problem(
                f"{self.host} redirects to {self.quote(reply.headers.get('location', 'another address'))}",
                "Your token follows no redirect. If the repository has moved, say where with `git remote set-url`.",
            )
        if status in (403, 404):
            hint = "Check the remote's address, and that your account and its token may do this there."
        else:
            hint = "Put right what it names, and try again."
        return Refused(f"{self.host} refused the request ({detail})", hint, status)


@contextmanager
def when_missing(cause: str, hint: str) -> Iterator[None]:
    """Say what it is that a forge could not find."""
    try:
        yield
    except Refused as refusal:
        if refusal.status not in (404, 410):
            raise
        raise Refused(cause, hint, refusal.status) from None


def _message_in(body: bytes) -> str:
    """Return the reason that an error's JSON gives. A page of HTML gives none."""
    try:
        error = msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return ""
    reasons = []
    for key in ("message", "error", "errors"):
        values = error.get(key) or []
        for value in values if isinstance(values, list) else [values]:
            reasons.append(str(value.get("message", value) if isinstance(value, dict) else value))
    return "; ".join(reasons)


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}", after := headers.get("retry-after", "")):
        return float(after)
    reset = headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset", "")
    if re.fullmatch(r"[0-9]{1,11}", reset):
        return max(float(reset) - time.time(), 0)
    return None
