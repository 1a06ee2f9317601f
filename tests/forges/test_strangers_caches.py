"""What a stranger's code writes during a review reaches no later run, and nobody is told to show it a secret."""

import shutil

import calc_rig as calc
from forges.gitea_rig import OUTSIDER

_WRITES = """
import os, pathlib, sys
for folder in (os.environ["XDG_CACHE_HOME"], ".venv/__pycache__"):
    pathlib.Path(folder).mkdir(exist_ok=True)
    pathlib.Path(folder, "left.pyc").write_text("")
sys.exit("written, and now I need DEPLOY_TOKEN")
"""


def test_a_strangers_code_gets_caches_and_workspaces_that_are_thrown_away(cli, repo, gitea, tmp_path, monkeypatch):
    calc.set_up(cli, repo, calc.GREEN)
    repo.commit({".gitignore": ".venv\n", "check.py": ""})
    gitea.push()
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-value-0123456789")
    monkeypatch.setenv("NPM_TOKEN", "dummy-value-9876543210")
    (cli.home / "bin/bwrap").symlink_to(shutil.which("bwrap", path="/usr/bin"))
    cli.configure(workspace={"setup": ["""sh -c 'mkdir .venv; echo "$NPM_TOKEN" > .venv/login'"""]})
    cli.gate("python check.py")

    def agent(script):
        cli.configure(agents={"solo": {"command": ["sh", "-ec", script]}}, agent_priority=["solo"])

    agent('grep -q dummy .venv/login; touch "$XDG_CACHE_HOME/mine"; echo 1 > b.txt')
    assert cli.json("run", "Do it")["winner"]

    fork = gitea.api("POST", "forks", {}, by=OUTSIDER)
    theirs = gitea.clone(tmp_path / "theirs")
    theirs.commit({"check.py": _WRITES})
    gitea.git("push", "-q", fork["clone_url"], "HEAD:refs/heads/main", by=OUTSIDER, repo=theirs)
    number = gitea.open_pull(f"{OUTSIDER}:main", by=OUTSIDER)
    agent('test -z "$(cat .venv/login)"; test ! -e "$XDG_CACHE_HOME/mine"; python check.py || echo "[]"')
    done = cli("review", "--pr", number, code=None)
    logs = "".join(path.read_text() for path in cli.state.glob("projects/*/logs/*/*") if path.is_file())
    assert "written, and now" in logs and "sandbox.variables" not in done.stdout + done.stderr
    assert list(cli.state.rglob("left.pyc")) == []

    agent('test -e "$XDG_CACHE_HOME/mine"; grep -q dummy .venv/login; echo 2 > b.txt')
    assert cli.json("run", "Do it")["winner"]
    cli("clean")
    assert list(cli.state.glob("workspaces/*/caches")) == []
