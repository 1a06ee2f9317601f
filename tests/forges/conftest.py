import tempfile
from pathlib import Path

import pytest

from forges.gitea_rig import OWNER, Hosted, Server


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
