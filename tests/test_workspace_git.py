"""Git answers a gate in a workspace as it would in the checkout."""

import shutil
import subprocess

import pytest

from harness import Repo

needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
_GIT_CRYPT = shutil.which("git-crypt")
_QUESTIONS = """
git status --porcelain --branch; git diff --name-status; git diff --cached --name-status; git rev-parse HEAD
git for-each-ref; git describe --tags --dirty; git log --oneline origin/main..; git rev-parse --abbrev-ref origin/HEAD
git remote get-url origin; git config project.flavour; git ls-files; git submodule status
"""


@pytest.fixture
def remote(repo, tmp_path):
    """The user is on a feature branch, one commit ahead of a remote's `main`."""
    remote = Repo.create(tmp_path / "remote.git", "--bare")
    repo.sh(
        f"git tag v1; git remote add origin {remote.path}; git push -qu origin main; git remote set-head origin main"
    )
    repo.sh("git checkout -qb feature --track origin/main; git config project.flavour mint")
    repo.commit({"feature.txt": "feature\n"})
    return remote


def gate_output(cli, run):
    [check] = run["candidates"][0]["checks"]
    [log] = cli.state.glob(f"projects/*/logs/{run['id']}/gate-1.0-1.log")
    assert check["passed"], log.read_text()
    return log.read_text()


def by_hand(repo, script):
    return subprocess.run(["sh", "-ec", script], cwd=repo.path, check=True, capture_output=True, text=True).stdout


def test_git_says_in_the_gate_what_it_says_in_the_checkout_after_the_apply(cli, repo, remote, home, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.commit({"lib.txt": "lib\n"})
    repo.sh(f"git submodule -q add {library.path} vendor/lib; git commit -qm Vendor")
    repo.sh("echo staged >> b.txt; git add b.txt; echo dirty >> feature.txt; echo mine > untracked.txt")
    (home / "ask.sh").write_text(_QUESTIONS)
    cli.gate(f"sh -e {home}/ask.sh")
    run = cli.run("echo more >> a.txt; rm src/c.txt; echo new > new.txt; git add -A; git commit -qm Mine")
    cli("apply")
    assert gate_output(cli, run) == by_hand(repo, _QUESTIONS)
    assert " M a.txt\nM  b.txt\n" in gate_output(cli, run)


@pytest.mark.parametrize("changed", ["git diff --name-only", "git diff --name-only origin/main", "git status -s"])
def test_a_gate_that_checks_only_changed_files_sees_the_candidates(cli, repo, remote, changed):
    cli.gate(f"sh -c 'for file in $({changed}); do ! grep -qs broken $file || exit 1; done'", repairs=0)
    run = cli.run("echo broken >> a.txt; git commit -qam Mine", code=1)
    assert run["candidates"][0]["verdict"] == "failed"
    assert "fails" in cli.error("apply", "--candidate", "1", "--verify")


@pytest.mark.parametrize("state", ["git checkout -q --detach", "git checkout -q --orphan new"])
def test_a_detached_head_and_an_unborn_branch_look_the_same(cli, repo, state):
    repo.sh(state)
    cli.gate("git status --porcelain --branch")
    run = cli.run("echo more >> a.txt")
    cli("apply")
    assert gate_output(cli, run) == by_hand(repo, "git status --porcelain --branch")


def test_a_later_gate_has_the_runs_own_branch_though_the_user_has_moved_on(cli, repo, remote, home):
    cli.gate(f"sh -c 'git status -sb > {home}/seen; git diff --quiet main -- feature.txt || echo ahead >> {home}/seen'")
    cli.run("echo more >> a.txt")
    repo.sh("git checkout -q main")
    repo.commit({"later.txt": "later\n"})
    cli("gate")
    assert (home / "seen").read_text() == "## feature...origin/main [ahead 1]\n M a.txt\nahead\n"


def test_an_agent_cannot_stash_the_users_edits_away_and_sees_its_own_when_it_repairs(cli, repo, home):
    repo.sh("echo mine >> b.txt; echo mine > untracked.txt")
    cli.gate("test ! -e bad")
    run = cli.run(
        f"if test -e bad; then git status -sb > {home}/seen; rm bad\n"
        "else git stash -qu; git clean -qfd; touch bad; echo more >> a.txt; fi"
    )
    assert run["candidates"][0]["files"] == ["a.txt"]
    assert (home / "seen").read_text() == "## main\n M a.txt\n?? bad\n"


def test_nothing_can_be_pushed_and_no_login_is_carried(cli, repo, remote, home):
    repo.sh(
        "git remote add forge https://me:dummy-password@forge.invalid/me/project.git\n"
        "git config http.extraheader 'Authorization: dummy-header'; git config forge.token dummy-token\n"
        f"git config remote.origin.pushurl {remote.path}; git config --global url.{remote.path}.pushInsteadOf {remote.path}"
    )
    other = Repo.create(home / "other.git", "--bare")
    before = remote.git("for-each-ref"), repo.git("for-each-ref")
    pushes = ["", "origin HEAD:x", f"{other.path} HEAD:refs/heads/x", f"{repo.path} HEAD:refs/heads/x"]
    script = "".join(f"git push {push} && exit 1; " for push in pushes)
    script += "! grep dummy .git/config && git fetch -q origin && git remote get-url forge"
    cli.gate(f'sh -c "{script}"')
    run = cli.run(f"{script}; touch made")
    assert gate_output(cli, run).endswith("https://forge.invalid/me/project.git\n")
    assert (remote.git("for-each-ref"), repo.git("for-each-ref"), other.git("for-each-ref")) == (*before, "")


def test_a_set_up_can_install_hooks_and_submodules_and_a_gate_can_run_the_users_hook(cli, repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    library.commit({"lib.txt": "lib\n"})
    repo.sh(f"git submodule -q add {library.path} lib; git commit -qm Vendor")
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\n! grep -q broken a.txt\n")
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    no_hooks_path = "sh -c '! git config core.hooksPath'"
    cli.configure(workspace={"setup": [no_hooks_path, "cp b.txt .git/hooks/other", "git submodule update --init"]})
    cli.gate("git hook run pre-commit", "git -C lib log -1", repairs=0)
    assert cli.run("echo fine >> lib/lib.txt; touch lib/new")["candidates"][0]["files"] == ["lib/lib.txt", "lib/new"]
    run = cli.run("echo broken >> a.txt; git commit -qam 'No hook stops an agent'", code=1)
    assert (run["candidates"][0]["status"], run["candidates"][0]["verdict"]) == ("completed", "failed")


def test_a_filter_finds_its_key_in_the_workspaces_git(cli, repo):
    repo.write(".git/keys/alphabet", "n-za-m")
    rotate = 'tr a-z "$(cat $(git rev-parse --git-common-dir)/keys/alphabet || echo)"'
    for key, value in (("clean", rotate), ("smudge", rotate), ("required", "true")):
        repo.git("config", f"filter.rot.{key}", value)
    repo.commit({".gitattributes": "secret filter=rot\n", "secret": "plain\n"})
    cli.gate("sh -c 'git diff | grep -q zber || git diff --quiet'")
    cli.run("echo more >> secret; git commit -qam More")
    cli("apply", "--verify")
    assert repo.read("secret") == "plain\nmore\n"


@needs_git_crypt
def test_an_agent_can_diff_and_commit_a_git_crypt_file(cli, repo, home):
    (home / "bin/git-crypt").symlink_to(_GIT_CRYPT)
    text = "git-crypt shows no diff of a file that is shorter than its header\n"
    repo.sh("git-crypt init")
    repo.commit({".gitattributes": "secret filter=git-crypt diff=git-crypt\n", "secret": text})
    cli.run("echo more >> secret; git diff | grep -q +more; git commit -qam More")
    cli("apply")
    assert repo.read("secret") == text + "more\n"
