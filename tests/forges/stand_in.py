"""A stand-in for GitHub and GitLab on loopback. The requests that reach it are real, and its replies are scripted."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

TOKEN = "dummy-forge-token-1"


class Request(NamedTuple):
    name: str
    """The method and the path, or the name of a GraphQL operation."""
    query: dict[str, str]
    body: Any
    """Its JSON, or the variables of a GraphQL operation."""


class Answer(NamedTuple):
    body: Any
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


def paged(items, wrap=lambda page: page):
    """Answer with two items to a page."""

    def answer(request):
        number = int(request.query.get("page", 1))
        has_more = 2 * number < len(items)
        link = [("Link", f'<http://127.0.0.1/unused?page={number + 1}>; rel="next"')] if has_more else []
        return Answer(wrap(items[2 * number - 2 : 2 * number]), headers=tuple(link))

    return answer


def connection(nodes, after=None):
    """One page of a GraphQL list, with two items to a page."""
    end = int(after or 0) + 2
    return {"nodes": nodes[end - 2 : end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}


class StandIn(ThreadingHTTPServer):
    """`routes` maps a request's name to JSON, text, an `Answer`, or a function of the request that gives one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.routes = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def sent(self, name):
        """The bodies of the requests that had this name."""
        return [request.body for request in self.requests if request.name == name]

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _read(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return content

    def _answer(self):
        content = self._read()
        address = urlsplit(self.path)
        if content and "json" not in self.headers.get("Content-Type", ""):
            return Answer({"message": "Not JSON"}, 415)
        body = json.loads(content or "null")
        name = f"{self.command} {address.path.removeprefix('/api/v4')}"
        is_graphql = address.path == "/graphql"
        if is_graphql:
            name, body = re.search(r"(?:query|mutation) (\w+)", body["query"])[1], body.get("variables")
        request = Request(name, dict(parse_qsl(address.query)), body)
        self.server.requests.append(request)
        if TOKEN not in self.headers.get("Authorization", "") + self.headers.get("Private-Token", ""):
            return Answer({"message": "Bad credentials"}, 401)
        answer = self.server.routes.get(name, Answer({"message": f"Not Found: {name}"}, 404))
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Answer):
            return answer
        return Answer({"data": answer} if is_graphql else answer)

    def _serve(self):
        body, status, headers = self._answer()
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = _serve
