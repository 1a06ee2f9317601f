"""Reviewing a result and taking it: `diff`, parts, commits and branches."""

import os
import random

import pytest

from harness import contents
from syncmill.snapshots.patches import file_patches, with_hunks
from syncmill.snapshots.store import Store
from syncmill.state.project import open_project

LONG = "".join(f"row {number}\n" for number in range(1, 41))


def swap(old, new, file="src/long.txt"):
    return f"sed 's/^{old}$/{new}/' {file} > t; cat t > {file}; rm t; "


def hook(repo, name, script):
    repo.git("config", "core.hooksPath", ".git/mine")
    path = repo.path / ".git/mine" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def state(repo):
    return contents(repo.path), repo.git("ls-files", "--stage"), repo.git("rev-parse", "HEAD")


@pytest.fixture
def long(repo):
    repo.commit({"src/long.txt": LONG})


def test_diff_shows_the_last_follow_up_two_results_or_some_paths(cli, repo, long):
    first = cli.run(swap("row 2", "two") + "git mv a.txt moved.txt")
    repo.sh("echo mine >> b.txt")
    cli.agents(solo="echo more > more.txt")
    second = cli.json("continue", "Add more")
    assert cli.json("diff", "--last")["files"] == ["more.txt"]
    assert cli.json("diff", first["id"], second["winner"])["files"] == ["more.txt"]
    assert cli.json("diff", second["id"], first["id"])["patch"].endswith("-more\n")
    here = repo.path / "src"
    assert cli("diff", "--", ".", cwd=here).stdout.count("diff --git") == 1
    assert "+two" in cli("diff", "--", "*.txt", cwd=here).stdout
    assert "rename to moved.txt" in cli("diff", "--", "../a.txt", cwd=here).stdout
    assert "outside repository" in cli.error("diff", "--", "../..", cwd=here)


def test_parts_are_applied_one_by_one_and_undone_one_by_one(cli, repo, long):
    script = swap("row 2", "two") + swap("row 39", "late") + "git mv src/long.txt src/moved.txt; chmod +x b.txt"
    run = cli.run(script + r"; printf '\0\1' > blob; echo notes > NOTES.md")
    states = [state(repo)]
    assert cli.error("apply", "--exclude", "NOTE.md") == f"{run['winner']} changes nothing in NOTE.md"

    done = cli("apply", "--hunk", "src/moved.txt:2", "--", "../blob", cwd=repo.path / "src")
    assert "This part was not tested" in done.stderr and "Left: NOTES.md, b.txt, src/moved.txt." in done.stdout
    assert repo.read("src/moved.txt") == LONG.replace("row 39", "late") and repo.read("blob") == "\0\1"
    assert not (repo.path / "src/long.txt").exists() and not os.access(repo.path / "b.txt", os.X_OK)
    assert "already applied" in cli.error("apply", "--", "blob")
    repo.replace("src/moved.txt", "late", "reworked")
    states.append(state(repo))

    assert cli.json("apply", "--exclude", "NOTES.md")["left"] == ["NOTES.md"]
    assert repo.read("src/moved.txt") == LONG.replace("row 39", "reworked").replace("row 2\n", "two\n")
    states.append(state(repo))
    assert cli.json("apply")["files"] == ["NOTES.md"]
    assert cli.error("apply") == f"run {run['id']} is already applied"

    for _ in range(2):
        assert cli.json("undo")["state"] == "applied"
        assert state(repo) == states.pop()
    repo.replace("src/moved.txt", "reworked", "late")
    assert cli.json("undo")["state"] == "pending"
    assert state(repo) == states.pop()


def test_a_path_in_place_of_a_run_gets_the_hint_it_needs(cli):
    assert "as in `-- src`" in cli("diff", "src", code=1).stderr


def test_a_follow_up_neither_loses_nor_brings_back_what_was_left(cli, repo, long):
    first = cli.run(swap("row 2", "two") + swap("row 39", "late") + "echo notes > NOTES.md")
    cli.agents(solo="echo more >> more.txt")
    whole = cli.json("continue", "Add more")
    cli("apply", first["winner"], "--hunk", "src/long.txt:1")
    after_part = cli("continue", first["id"], "Add more")
    assert "only part of run" in after_part.stderr + after_part.stdout
    assert cli.json("diff")["files"] == ["more.txt"]
    assert cli.json("apply", whole["id"], "--exclude", "more.txt")["files"] == ["NOTES.md", "src/long.txt"]


def test_any_choice_of_hunks_gives_the_lines_of_just_those(repo):
    dice = random.Random(7)
    repo.commit({"seed": ""})
    store = Store(open_project(repo.path))

    def tree(text):
        return store.git.line("mktree", stdin=f"100644 blob {store.write_blob(text.encode())}\tf\n".encode())

    for _ in range(8):
        ending = dice.choice(["\n", "\r\n"])
        edits = {place: dice.choice([[], ["x"], ["x\ry", "-- z"]]) for place in (0, 15, 29)}

        def text(places, ending=ending, edits=edits):
            return ending.join(row for n in range(30) for row in (edits[n] if n in places else [f"row {n}"]))

        old = tree(text([]))
        (patch,) = file_patches(store, old, tree(text(edits)))
        chosen = dict(dice.sample(list(zip(edits, patch.hunks, strict=True)), 2))
        assert with_hunks(store, old, [patch], [hunk.choice for hunk in chosen.values()]) == tree(text(chosen))


def test_a_commit_is_ordinary_and_holds_just_the_result(cli, repo, home, long):
    signer = home / "signer"
    signer.write_text("#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo SIGNED\n")
    signer.chmod(0o755)
    repo.git("config", "gpg.program", str(signer))
    repo.git("config", "commit.gpgsign", "true")
    # A formatter that fails when it has had to work, and that stages all it sees.
    formatter = f"if grep -q ugly src/long.txt; then {swap('ugly', 'neat')} exit 1; fi"
    hook(repo, "pre-commit", f"grep -q staged src/long.txt && exit 1; git add .; {formatter}")
    hook(repo, "commit-msg", 'printf "\\nReviewed: yes\\n" >> "$1"')
    hook(repo, "post-commit", f"git rev-parse HEAD > {home}/told")
    token = "ghp_" + "a1B2" * 9
    cli.agents(solo=swap("row 2", "ugly") + f"echo 'Row two is better now, with {token}.'")
    cli("run", "Improve row two. " + "It has been wrong for a long time, " * 3)
    cli.agents(solo="echo new > new.txt")
    cli("continue", "typo in CHANGES.md")
    repo.sh(swap("row 20", "staged") + "echo b >> b.txt; git add -u; " + swap("row 39", "unstaged") + "echo u > u")
    before = state(repo)

    applied = cli.json("apply", "--commit")
    assert applied["commit"] == repo.git("rev-parse", "HEAD") == (home / "told").read_text().strip()
    assert repo.git("show", "--format=", "--name-only").split() == ["new.txt", "src/long.txt"]
    assert repo.git("show", "HEAD:src/long.txt") + "\n" == LONG.replace("row 2\n", "neat\n")
    assert repo.git("diff", "--cached", "--numstat") == "1\t0\tb.txt\n1\t1\tsrc/long.txt"
    assert repo.git("diff", "--numstat") == "1\t1\tsrc/long.txt" and "+unstaged" in repo.git("diff")
    assert repo.git("log", "-1", "--format=%an: %s") == "Test User: Improve row two"
    commit = repo.git("cat-file", "-p", "HEAD")
    assert "gpgsig SIGNED" in commit and "Row two is better now" in commit and "Reviewed: yes" in commit
    assert token not in commit and "typo" not in commit
    repo.git("fsck", "--strict")
    assert "nothing to commit" in cli.error("apply", "--commit")

    assert cli.json("undo")["removed_commit"] == applied["commit"]
    assert state(repo) == before
    cli("apply", "--branch", "signed", "-m", "My words")
    assert repo.git("cat-file", "-p", "signed").endswith("gpgsig SIGNED\n\nMy words")


def test_a_commit_that_fails_or_is_killed_loses_nothing(cli, repo, long):
    cli.run(swap("row 2", "two") + "mkdir deep; echo new > deep/new.txt")
    repo.sh(swap("row 20", "staged") + "git add -u; " + swap("row 39", "unstaged"))
    before = state(repo)
    hook(repo, "pre-commit", "echo more >> src/long.txt; echo 'line too long'; exit 1")
    assert "pre-commit: line too long" in cli("apply", "--commit", code=1).stderr
    assert state(repo) == before

    kill = 'kill -9 "$(ps -o ppid= -p $PPID | tr -d " ")"'
    hook(repo, "pre-commit", swap("row 10", "formatted") + kill)
    cli("apply", "--commit", code=-9)
    assert "interrupted commit" in cli("recover").stdout
    repo.replace("src/long.txt", "formatted", "row 10")
    assert state(repo) == before

    hook(repo, "pre-commit", "true")
    hook(repo, "reference-transaction", f'[ "$1" = prepared ] || exit 0; {kill}; exit 1')
    cli("apply", "--commit", code=-9)
    assert "was taken back" in cli("recover").stdout
    assert state(repo) == before
    hook(repo, "reference-transaction", f'[ "$1" = committed ] || exit 0; {kill}')
    cli("apply", "--commit", code=-9)
    assert "had finished" in cli("recover").stdout

    hook(repo, "reference-transaction", "true")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    pushed = repo.git("rev-parse", "HEAD")
    assert "Its commit stays" in cli("undo").stderr
    assert (contents(repo.path), repo.git("rev-parse", "HEAD")) == (before[0], pushed)


def test_a_commit_is_refused_without_the_uncommitted_work_that_it_needs(cli, repo):
    repo.sh("echo draft > draft")
    cli.run("echo more >> draft")
    assert cli.error("apply", "--commit") == "the result builds on your uncommitted work in draft"
    cli.run("echo 'cat draft' > use.sh", "--gate", "sh use.sh")
    assert cli.error("apply", "--commit").startswith("without your uncommitted work in draft, the merged result fails")
    cli("apply")
    repo.sh("git add draft; git commit -qm Draft")
    assert cli.json("apply", "--commit", "-m", "Use it")["files"] == ["use.sh"]
    assert (repo.git("status", "--short"), repo.git("log", "-1", "--format=%B")) == ("", "Use it")


def test_a_branch_is_updated_by_a_follow_up_and_only_while_it_is_ours(cli, repo):
    cli.agents(one="echo one >> new.txt", two="echo two >> new.txt")
    run = cli.json("run", "Add a file", "-s", "compete", "--selection", "priority")["id"]
    cli("apply", run, "--candidate", "two", "--branch", "other")
    cli("apply", run, "--candidate", "one", "--branch", "work")
    first = repo.git("rev-parse", "work")
    repo.commit({"unrelated": "mine\n"})
    cli("continue", run, "Add a line")
    assert cli.error("apply", "--branch", "other") == "the branch other already exists"
    assert cli.json("apply", "--branch", "work")["updated_branch"]
    assert repo.git("log", "--format=%s", "main..work") == "Add a line\nAdd a file"
    assert repo.git("diff", "--numstat", "main...work") == "2\t0\tnew.txt"
    assert cli.json("undo")["removed_branch"] is None and repo.git("rev-parse", "work") == first
    repo.git("worktree", "add", "-q", "../there", "work")
    assert cli.error("apply", "--branch", "work") == "the branch work is checked out"
    repo.sh("git -C ../there commit -qm Theirs --allow-empty; git worktree remove ../there")
    assert cli.error("apply", "--branch", "work") == "the branch work has commits that no apply made"


def test_comments_typed_in_the_editor_become_a_follow_up_and_survive_an_error(cli, repo, home, long):
    cli.run(swap("row 2", "two"))
    (home / "edit.py").write_text(
        "import pathlib, sys\n"
        "sheet = pathlib.Path(sys.argv[1])\n"
        r"text = sheet.read_text().replace('| row 2\n', '| row 2\n- why did this go?\n')"
        r".replace('| two\n', '| two\n# Spell it 2\n')"
        "\n"
        r"sheet.write_text(text, newline='\r\n'); sys.exit(1)"
    )
    assert "no comment" in cli.error("continue", "--comment", env={"GIT_EDITOR": "true"})
    failed = cli("continue", "--comment", env={"GIT_EDITOR": f"python3 {home}/edit.py"}, code=1)
    assert "Your comments are kept" in failed.stderr
    cli("continue", "--comment", "Mind these", env={"GIT_EDITOR": "true"})
    assert (
        "Mind these\n\nOn src/long.txt, the removed line that was line 2:\n> row 2\n- why did this go?\n\n"
        "On src/long.txt, line 2:\n> two\n# Spell it 2"
    ) in cli.prompts("solo")[-1]
