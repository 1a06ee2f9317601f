"""A real Gitea on loopback, and a repository on it with three accounts around it."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from harness import Repo, wait_for

PROGRAMS = Path(sys.prefix, "forges/bin")
OWNER, WRITER, OUTSIDER = "owner", "writer", "outsider"

_PATH = os.environ["PATH"]  # read on import, because every test runs with a cleared environment
_NOBODY = 65534
_SETTINGS = """\
WORK_PATH = {directory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {directory}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
; Small pages, so that any list of a few items has several.
MAX_RESPONSE_ITEMS = 3
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Server:
    """The server, with an access token for each account."""

    def __init__(self, directory):
        assert (PROGRAMS / "gitea").exists(), "run `make .venv/forges/bin/gitea` first"
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.tokens = {}
        self.names = (f"project-{number}" for number in itertools.count(1))
        self._log = directory / "log"
        self._options = {"env": {"HOME": str(directory), "PATH": _PATH, "USER": "gitea"}, "cwd": directory}
        program = PROGRAMS / "gitea"
        if os.getuid() == 0:  # Gitea will not run as root, and another user may not be able to reach our copy
            program = shutil.copy(program, directory)
            os.chown(directory, _NOBODY, _NOBODY)
            self._options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        self._gitea = [program, "--config", directory / "app.ini", "--work-path", directory]
        settings = _SETTINGS.format(directory=directory, port=port)
        subprocess.run(["tee", "app.ini"], input=settings.encode(), capture_output=True, check=True, **self._options)
        with self._log.open("w") as log:
            self._process = subprocess.Popen([*self._gitea, "web"], stdout=log, stderr=log, **self._options)

    def wait(self):
        wait_for(lambda: self._is_listening() or self._process.poll() is not None, 120)
        assert self._process.poll() is None, self._log.read_text()
        for name in (OWNER, WRITER, OUTSIDER):
            account = [f"--username={name}", f"--email={name}@example.invalid", "--password=dummy-password"]
            command = [*self._gitea, "admin", "user", "create", *account, "--must-change-password=false"]
            made = subprocess.run([*command, "--access-token"], capture_output=True, text=True, **self._options)
            assert made.returncode == 0, made.stderr
            self.tokens[name] = next(line for line in made.stdout.splitlines() if "token" in line).split()[-1]
        return self

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.url.rpartition(":")[2]))) == 0

    def stop(self):
        self._process.kill()
        self._process.wait()

    def api(self, method, path, body=None, *, by=OWNER):
        """Call a path under /api/v1, and return the reply's JSON."""
        headers = {"Authorization": f"token {self.tokens[by]}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}/api/v1/{path}", content, headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            raise AssertionError(f"{method} {path}: {error.code} {error.read().decode()}") from None


class Hosted:
    """A public repository of OWNER's, which is the `origin` of a checkout. WRITER may push to it, OUTSIDER may not.

    It starts empty: `push()` publishes the checkout's `main`. The checkout itself holds no login.
    """

    def __init__(self, server, repo):
        self.server, self.repo, self.tokens = server, repo, server.tokens
        name = next(server.names)
        self.path = f"{OWNER}/{name}"
        self.web_url = f"{server.url}/{self.path}"
        self.url = f"{self.web_url}.git"
        server.api("POST", "user/repos", {"name": name, "default_branch": "main"})
        self.api("PUT", f"collaborators/{WRITER}", {"permission": "write"})
        repo.git("remote", "add", "origin", self.url)

    def api(self, method, path="", body=None, *, by=OWNER):
        """Call a path under the repository's, such as `pulls/2`. A page of a list has at most three items."""
        return self.server.api(method, f"repos/{self.path}/{path}".rstrip("/"), body, by=by)

    def git(self, *arguments, by=OWNER, repo=None):
        """Run git with an account's login, in the checkout or another `Repo`."""
        login = f"http.extraHeader=Authorization: token {self.tokens[by]}"
        return (repo or self.repo).git("-c", login, *arguments)

    def push(self, branch="main", *, by=OWNER, repo=None):
        """Push HEAD as a branch, and wait until the API knows of it."""
        self.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}", by=by, repo=repo)
        wait_for(lambda: not self.api("GET")["empty"])

    def clone(self, directory, branch="main"):
        """Someone else's checkout."""
        self.repo.git("clone", "-q", "--branch", branch, self.url, str(directory))
        return Repo(directory)

    def open_issue(self, title, body="", *, labels=(), by=OWNER):
        """Return the new issue's number."""
        known = {label["name"]: label["id"] for label in self.api("GET", "labels")} if labels else {}
        ids = [
            known.get(name) or self.api("POST", "labels", {"name": name, "color": "#808080"})["id"] for name in labels
        ]
        return self.api("POST", "issues", {"title": title, "body": body, "labels": ids}, by=by)["number"]

    def open_pull(self, branch, title="A change", body="", *, by=OWNER):
        """Return the number of a new pull request into `main`."""
        return self.api("POST", "pulls", {"head": branch, "base": "main", "title": title, "body": body}, by=by)[
            "number"
        ]

    def comment(self, number, body, *, by=WRITER):
        """Comment on an issue or a pull request."""
        return self.api("POST", f"issues/{number}/comments", {"body": body}, by=by)

    def review(self, number, body="", *, lines=(), event="COMMENT", by=WRITER):
        """Review a pull request. Each of `lines` is a path, a line and a comment."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        return self.api("POST", f"pulls/{number}/reviews", {"event": event, "body": body, "comments": comments}, by=by)

    def set_status(self, commit, state, name="ci", description=""):
        """Report a check as `pending`, `success` or `failure`."""
        self.api("POST", f"statuses/{commit}", {"state": state, "context": name, "description": description})
