"""Reaching Gitea's API over HTTP, with the token from GITEA_TOKEN."""

import os
import re
from http.client import HTTPException
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from syncmill import __version__
from syncmill.forges.api import TIMEOUT_SECONDS, Api, Reply
from syncmill.forges.remotes import Location
from syncmill.system.problem import Problem

_VARIABLE = "GITEA_TOKEN"


class GiteaApi(Api):
    """The API of a Gitea or Forgejo server."""

    page_size_parameter = "limit"

    def __init__(self, location: Location) -> None:
        self._server = location.server
        super().__init__(
            location.host,
            f"Set {_VARIABLE} to a token from {self._server}/user/settings/applications "
            "that may write issues and repositories, and read your user.",
        )
        # With no handler for redirects, none is followed.
        self._opener = OpenerDirector()
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
            self._opener.add_handler(handler)

    def token(self) -> str:
        token = os.environ.get(_VARIABLE, "").strip()
        if not token:
            raise Problem(f"you are not logged in to {self.host}: {_VARIABLE} is not set", self.login_hint)
        if not re.fullmatch(r"[!-~]+", token):
            raise Problem(f"{_VARIABLE} has characters that no token has", self.login_hint)
        return token

    def secrets(self) -> set[str]:
        return {self.token()}

    def send(self, method: str, path: str, body: bytes | None) -> Reply:
        headers = {
            "Authorization": f"token {self.token()}",
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"syncmill/{__version__}",
        }
        request = Request(f"{self._server}/api/v1/{path}", body, headers, method=method)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                received = {name.lower(): value for name, value in response.headers.items()}
                return Reply(response.status, received, response.read())
        except OSError as error:
            raise self.unreachable(str(getattr(error, "reason", error))) from None
        except (HTTPException, UnicodeError) as error:
            raise self.garbled(type(error).__name__) from None

    def has_next_page(self, reply: Reply, *, brought_more: bool) -> bool:
        # Some of Gitea's paged lists have no `Link` header, and some of its lists ignore `page`.
        return brought_more
