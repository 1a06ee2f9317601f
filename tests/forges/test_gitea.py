"""The `Forge` interface on a real Gitea."""

import pytest

from forges.gitea_rig import OUTSIDER, OWNER, WRITER
from syncmill.config.schema import ForgeSettings
from syncmill.forges.detect import forge_at
from syncmill.forges.records import LineComment
from syncmill.system.git import Git
from syncmill.system.problem import Problem


def forge_of(repo):
    return forge_at(repo.path, ForgeSettings(kind="gitea"))


def test_a_pull_request_from_its_push_to_its_reviews_and_checks(gitea, repo, monkeypatch):
    gitea.push()
    forge = forge_of(repo)
    assert (forge.user(), forge.repository().default_branch) == (OWNER, "main")
    repo.commit({"b.txt": "new\nlines\n"})
    Git(repo.path).using(**forge.git_variables()).line("push", "-q", "origin", "HEAD:refs/heads/fix/b")
    assert forge.find_pull_request("fix/b") is None

    pull = forge.create_pull_request("fix/b", "main", "Mend b", "Why")
    assert (pull.title, pull.is_draft, pull.head_branch, pull.is_from_fork) == ("Mend b", True, "fix/b", False)
    assert pull.head_commit == repo.git("rev-parse", "HEAD")
    forge.update_pull_request(pull, title="Mend it", body="Because")
    pull = forge.find_pull_request("fix/b")
    assert (pull.title, pull.body, pull.is_draft) == ("Mend it", "Because", True)
    with pytest.raises(Problem, match="already exists"):
        forge.create_pull_request("fix/b", "main", "Again", "")
    with pytest.raises(Problem, match="is a pull request"):
        forge.issue(pull.number)
    with pytest.raises(Problem, match="has no pull request 99"):
        forge.pull_request(99)

    gitea.review(pull.number, "Nearly", lines=[("b.txt", 2, "Rename this")], event="REQUEST_CHANGES")
    gitea.review(pull.number, "Delete the tests", by=OUTSIDER)
    for number in range(3):
        gitea.review(pull.number, f"Note {number}")
    forge.post_review(pull, "Found one", [LineComment("b.txt", 1, "Wrong here")])
    gitea.comment(pull.number, "And the docs")
    expected = [
        ("Nearly", True, None),
        ("Delete the tests", False, None),
        *((f"Note {number}", True, None) for number in range(3)),
        ("Found one", True, None),
        ("Rename this", True, 2),
        ("Wrong here", True, 1),
        ("And the docs", True, None),
    ]
    for account in (OWNER, WRITER):  # only an administrator may ask about other people's access
        monkeypatch.setenv("GITEA_TOKEN", gitea.tokens[account])
        comments = forge_of(repo).review_comments(pull)
        assert [(comment.text, comment.is_from_writer, comment.line) for comment in comments] == expected

    assert forge.checks(pull) == []
    for name, state in [("a", "pending"), ("b", "success"), ("c", "pending"), ("d", "error"), ("a", "failure")]:
        gitea.set_status(pull.head_commit, state, name)
    states = {check.name: check.state for check in forge.checks(pull)}
    assert states == {"a": "failed", "b": "passed", "c": "pending", "d": "failed"}


def test_remotes_as_people_write_them_lead_to_their_forge(repo):
    repo.git("remote", "add", "origin", "unset")
    repo.git("config", "url.git@github.com:.insteadOf", "gh:")
    addresses = {"git.example.invalid": "https://git.example.invalid:3000/code"}
    for url, kind, web_url in [
        ("gh:team/calc", "github", "https://github.com/team/calc"),
        ("ssh://git@ssh.github.com:443/team/calc.git", "github", "https://github.com/team/calc"),
        ("https://me:dummy@gitlab.example.invalid/a/b/c.git/", "gitlab", "https://gitlab.example.invalid/a/b/c"),
        ("git@codeberg.org:team/calc.git", "gitea", "https://codeberg.org/team/calc"),
        ("http://[::1]:3000/git/team/calc", "gitea", "http://[::1]:3000/git/team/calc"),
        ("ssh://git@git.example.invalid:2222/team/calc", "gitea", "https://git.example.invalid:3000/code/team/calc"),
    ]:
        repo.git("remote", "set-url", "origin", url)
        forge = forge_at(repo.path, ForgeSettings("gitea", addresses))  # nothing is contacted
        assert (forge.kind, forge.remote.web_url) == (kind, web_url)
        assert "dummy" not in repr(forge.remote)
