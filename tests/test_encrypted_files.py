"""A git-crypt file is plain text for whoever reads a diff here, and encrypted in all that is saved or sent."""

import shutil
import subprocess

import pytest

from harness import contents
from tui_rig import in_event_loop, opened

_GIT_CRYPT = shutil.which("git-crypt")
# The agent's script does not hold the text that is looked for.
EDIT = "echo PRIVATE | tr A-Z a-z >> secret.txt; echo more >> b.txt"

pytestmark = pytest.mark.skipif(not _GIT_CRYPT, reason="git-crypt is not installed")


@pytest.fixture(autouse=True)
def encrypting(repo, home):
    (home / "bin/git-crypt").symlink_to(_GIT_CRYPT)
    repo.sh("git-crypt init 2>&1; git config diff.git-crypt.cachetextconv true; git config diff.up.textconv false")
    repo.commit(
        {".gitattributes": "secret.txt filter=git-crypt diff=git-crypt\nb.txt diff=up\n", "secret.txt": "old\n"}
    )


def test_a_diff_for_reading_is_plain_and_one_for_git_still_applies(cli, repo):
    cli.run(EDIT)
    before = contents(repo.path, with_git=True)
    for flag in ("--text", "--color"):
        shown = cli("diff", flag).stdout
        assert "+private" in shown and " old" in shown and "+more" in shown
    assert contents(repo.path, with_git=True) == before
    piped = cli("diff", text=False)
    assert b"+private" not in piped.stdout and b"syncmill diff --text" in piped.stderr
    subprocess.run(["git", "apply"], input=piped.stdout, cwd=repo.path, check=True)
    assert repo.read("secret.txt") == "old\nprivate\n"


def test_a_judge_reads_the_plain_text_and_nothing_saved_holds_it(cli):
    judge = """echo '{"winner": "A", "reasons": "Short."}'"""
    cli.agents(one=EDIT, two=f"{EDIT}; echo two >> a.txt", arbiter=judge)
    cli.configure(selection={"mode": "judge", "judge_agent": "arbiter"}, agent_priority=["one", "two"])
    cli("run", "-s", "compete", "Work")
    assert cli.prompts("arbiter")[0].count(" old\n+private\n") == 2
    page = cli("compare", "--html", "-").stdout
    assert "encrypted in git" in page and "private" not in page
    assert "private" not in cli.json("diff")["patch"]
    (store,) = cli.state.glob("projects/*/store.git")
    objects = subprocess.run(["git", "cat-file", "--batch", "--batch-all-objects"], cwd=store, capture_output=True)
    saved = [path.read_bytes() for path in (*cli.state.glob("*.*"), *store.parent.rglob("*")) if path.is_file()]
    assert b"more" in objects.stdout and not any(b"private\n" in content for content in (objects.stdout, *saved))


@in_event_loop
async def test_the_tui_shows_the_plain_text(cli, repo):
    cli.run(EDIT)
    async with opened(repo.path) as user:
        await user.sees("pending")
        await user.press("d")
        await user.sees("private")
