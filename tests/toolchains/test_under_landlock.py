"""Real toolchains under Landlock: the newest version, and the first, which cannot move a file between folders."""

import pytest

from .test_toolchains import check_runs, logs, project  # noqa: F401


@pytest.mark.parametrize(
    ("project", "backend"),
    [("uv", "landlock"), ("pnpm", "landlock"), ("npm", "landlock:1"), ("cargo", "landlock:1")],
    indirect=["project"],
)
def test_set_up_and_the_gate_work(cli, repo, project, backend, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", backend)
    assert cli.json("init")["tried"]["works"], logs(cli)
    check_runs(cli, repo, project)
