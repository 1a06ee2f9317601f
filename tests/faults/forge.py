"""A forge for one repository: a bare one in a folder, and as much of Gitea's API as `pr` uses, on loopback."""

import time

from forges.stand_in import TOKEN, StandIn

_NAME = "ada/calc"
ADDRESS = f"http://gitea.invalid/{_NAME}"
_API = f"/api/v1/repos/{_NAME}"
# Long enough for some kills to come between a change and the news of it.
_REPLY_SECONDS = 0.05


class Forge:
    """Unlike a real forge, it opens a second pull request for a branch if it is asked to."""

    def __init__(self, bare, pulls=()):
        self.bare = bare
        self.pulls = list(pulls)
        self.server = StandIn()
        self.server.routes = {
            f"GET {_API}": {"default_branch": "main"},
            f"GET {_API}/pulls": lambda _: self.pulls,
            f"POST {_API}/pulls": self._open,
            f"GET {_API}/pulls/1": lambda _: self.pulls[0],
            f"PATCH {_API}/pulls/1": self._edit,
        }
        # It answers as a proxy, so that a stored pull request has the same address whatever port is free.
        self.variables = {"GITEA_TOKEN": TOKEN, "http_proxy": f"http://{self.server.address}"}

    def _branch(self, name):
        return {"ref": name, "sha": self.bare.git("rev-parse", name), "repo": {"full_name": _NAME}}

    def _open(self, request):
        number = len(self.pulls) + 1
        pull = request.body | {"number": number, "state": "open", "html_url": f"{ADDRESS}/pulls/{number}"}
        pull |= {side: self._branch(request.body[side]) for side in ("head", "base")}
        self.pulls.append(pull)
        time.sleep(_REPLY_SECONDS)
        return pull

    def _edit(self, request):
        self.pulls[0] = self.pulls[0] | request.body
        time.sleep(_REPLY_SECONDS)
        return self.pulls[0]
