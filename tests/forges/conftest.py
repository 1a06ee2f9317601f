import os
import tempfile
from pathlib import Path

import pytest

from forges.gitea_rig import OWNER, PROGRAMS, Hosted, Server
from forges.stand_in import StandIn

_IS_IN_THE_RIG = "MODEL_STUB_URL" in os.environ


@pytest.fixture(scope="session")
def gitea_server():
    # Pytest's own folders are closed to the user that the server runs as.
    with tempfile.TemporaryDirectory(prefix="gitea-", dir="/tmp", ignore_cleanup_errors=True) as directory:
        server = Server(Path(directory))
        try:
            yield server.wait()
        finally:
            server.stop()


@pytest.fixture
def gitea(gitea_server, repo, cli, monkeypatch):
    """A new repository on Gitea as the `origin` of `repo`, with the command logged in as its owner."""
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.tokens[OWNER])
    cli.configure(forge={"kind": "gitea"})
    return Hosted(gitea_server, repo)


@pytest.fixture
def stand_in(home):
    """A stand-in for GitHub and GitLab, with the real `gh` and `glab` on PATH."""
    if not _IS_IN_THE_RIG:
        pytest.skip("gh and glab call home, so `make test-forges` runs this where only loopback exists")
    for name in ("gh", "glab"):
        (home / "bin" / name).symlink_to(PROGRAMS / name)
    server = StandIn()
    yield server
    server.stop()
