import os
import random
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import Repo, contents, wait_for

TOP = "sed s/^line.2$/two/ a.txt > t; cat t > a.txt; rm t"
MANY = 300


@pytest.mark.parametrize(
    ("meanwhile", "name"),
    [
        ("echo mine >> b.txt; git add b.txt; echo u > untracked", "a.txt"),
        ("echo mine >> a.txt", "a.txt"),
        ("echo mine > other; git add other; git commit -qm other", "a.txt"),
        ("git commit -qm empty --allow-empty", "a.txt"),
        ("git mv a.txt renamed.txt", "renamed.txt"),
    ],
)
def test_apply_merges_with_what_you_did_meanwhile(cli, repo, meanwhile, name):
    cli.run(TOP)
    repo.sh(meanwhile)
    expected, index = contents(repo.path), (repo.path / ".git/index").read_bytes()
    expected[name] = (0o644, expected[name][1].replace(b"line 2\n", b"two\n"))
    applied = cli.json("apply")
    assert (applied["state"], applied["files"]) == ("applied", [name])
    assert contents(repo.path) == expected
    assert (repo.path / ".git/index").read_bytes() == index


def test_an_edit_between_the_snapshot_and_the_write_is_refused(cli, repo, home):
    repo.commit({".gitattributes": "a.txt filter=editor\n"})
    cli.run(f"{TOP}; echo new > new.txt")
    # An apply checks files out after its snapshot and before it reads the disk. That is when this filter edits, once.
    edit_once = f"if mkdir {home}/edited 2>/dev/null; then echo mine >> {repo.path}/a.txt; fi; cat"
    repo.git("config", "filter.editor.smudge", edit_once)
    expected = contents(repo.path)
    expected["a.txt"] = (0o644, expected["a.txt"][1] + b"mine\n")

    assert cli.error("apply") == "a.txt changed meanwhile"
    assert contents(repo.path) == expected

    cli("apply")
    assert repo.read("a.txt").encode() == expected["a.txt"][1].replace(b"line 2\n", b"two\n")


def test_a_conflict_is_named_and_nothing_is_written(cli, repo):
    run = cli.run(f"{TOP}; echo new > new.txt")
    repo.replace("a.txt", "line 2\n", "mine\n")
    before = contents(repo.path, with_git=True)
    assert cli("apply", code=1).stderr == (
        "Error: your edits conflict with this result: a.txt\n"
        f'Hint: `syncmill continue {run["id"]} "Merge with my edits"` has the agent merge them. '
        f"`syncmill apply {run['id']} --markers` writes conflict markers for you to resolve.\n"
    )
    assert contents(repo.path, with_git=True) == before

    assert cli.json("apply", "--markers", code=1)["conflicts"] == ["a.txt"]
    assert f"<<<<<<< yours\nmine\n=======\ntwo\n>>>>>>> {run['winner']}\n" in repo.read("a.txt")
    assert repo.read("new.txt") == "new\n"
    cli("undo")
    assert contents(repo.path, with_git=True) == before


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_markers_never_go_into_an_lfs_file(cli, repo):
    repo.sh("git lfs install --local --skip-repo; git lfs track '*.bin'; echo 1 > x.bin")
    cli.run("echo theirs > x.bin")
    repo.write("x.bin", "mine\n")
    assert cli.json("apply", "--markers", code=1)["conflicts"] == ["x.bin"]
    assert repo.read("x.bin") == "mine\n"


@pytest.mark.parametrize(
    ("mine", "edit", "obstacle"),
    [
        ("echo .env > .gitignore; echo secret > .env", "rm .gitignore; echo other > .env", ".env"),
        (
            "echo data > .gitignore; mkdir ../out; ln -s ../out data",
            "rm .gitignore; mkdir data; echo x > data/x",
            "data",
        ),
        ("echo '*.log' > .gitignore; echo kept > src/x.log", "rm -r src; echo file > src", "src/x.log"),
    ],
)
def test_an_ignored_file_is_never_overwritten(cli, repo, tmp_path, mine, edit, obstacle):
    repo.sh(mine)
    cli.run(edit)
    before = contents(repo.path)
    assert cli.error("apply") == f"files that git ignores are in the way: {obstacle}"
    assert contents(repo.path) == before
    assert not (tmp_path / "out/x").exists()


def test_an_unwritable_directory_leaves_nothing_half_done(cli, repo):
    cli.run("echo more >> a.txt; rm b.txt; echo more >> src/c.txt")
    before = contents(repo.path)
    # Root ignores permissions, unless it gives up that capability.
    setpriv = shutil.which("setpriv", path="/usr/bin:/bin")
    if os.geteuid() == 0 and not setpriv:
        pytest.skip("needs setpriv")
    unprivileged = [setpriv, "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    (repo.path / "src").chmod(0o555)
    failed = subprocess.run(
        [*unprivileged, "python3", "-m", "syncmill", "apply"], cwd=repo.path, capture_output=True, text=True
    )
    (repo.path / "src").chmod(0o755)
    assert failed.stderr.startswith(f"Error: cannot write {repo.path}/src/c.txt: Permission denied\n")
    assert contents(repo.path) == before
    assert cli.json("apply")["state"] == "applied"


def test_eight_runs_at_once_all_apply(cli, repo):
    cli.agents(solo='name=$(tail -n 1 "$PROMPT"); echo "$name" > "$name.txt"')
    assert [process.wait() for process in [cli.background("run", f"file{n}") for n in range(8)]] == [0] * 8
    applies = [cli.background("apply", run["id"]) for run in cli.json("runs", "list")]
    assert [process.wait() for process in applies] == [0] * 8
    assert [repo.read(f"file{n}.txt") for n in range(8)] == [f"file{n}\n" for n in range(8)]


def test_verify_gates_the_merged_result(cli, repo):
    cli.gate("sh -c 'test ! -e mine || test ! -e theirs'")
    assert cli.run("touch theirs")["candidates"][0]["verdict"] == "passed"
    repo.write("mine", "")
    assert cli.error("apply", "--verify").startswith("the merged result fails `sh -c")
    assert not (repo.path / "theirs").exists()
    (repo.path / "mine").unlink()
    assert cli.json("apply", "--verify")["files"] == ["theirs"]


def test_verify_runs_again_after_an_edit_made_while_it_ran(cli, repo, home):
    cli.run(TOP)
    cli.gate(f"sh -c 'cat a.txt >> {home}/gated; grep -q late a.txt || echo late >> ~/../project/a.txt'")
    cli("apply", "--verify")
    assert "two\n" in repo.read("a.txt") and repo.read("a.txt").endswith("line 20\nlate\n")
    assert (home / "gated").read_text().endswith(repo.read("a.txt"))


def test_verify_needs_a_gate(cli):
    cli.run(TOP)
    assert cli.error("apply", "--verify") == "there is no gate to verify with"


def test_any_candidate_can_be_applied(cli, repo):
    cli.agents(one="echo 1 > x", two="echo 2 > x; exit 3")
    run = cli.json("run", "-s", "compete", "Write x")
    assert "+2" in cli("diff", "--candidate", "two").stdout
    assert cli.json("apply", "--candidate", f"{run['id']}-2")["applied"] == f"{run['id']}-2"
    assert repo.read("x") == "2\n"
    assert cli.error("apply") == f"run {run['id']} is already applied"
    assert cli.json("undo")["state"] == "pending"
    cli("apply", run["id"][:2])
    assert repo.read("x") == "1\n"


def test_a_branch_holds_the_result_and_none_of_your_uncommitted_work(cli, repo):
    repo.sh("echo dirty >> a.txt; echo private > notes")
    run = cli.run(TOP)
    files, index = contents(repo.path), (repo.path / ".git/index").read_bytes()
    assert cli.json("apply", "--branch", "fix/two")["branch"] == "fix/two"
    assert (contents(repo.path), (repo.path / ".git/index").read_bytes()) == (files, index)
    assert repo.git("diff", "--numstat", "main", "fix/two") == "1\t1\ta.txt"
    assert repo.git("log", "--format=%an: %s", "main..fix/two") == "Test User: Do the task"
    repo.git("fsck", "--strict")
    cli("undo", run["id"])
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert cli.error("apply", "--branch", "main") == "the branch main already exists"
    assert cli.error("apply", "--branch", "a..b") == "'a..b' is not a valid branch name"


def test_a_branch_carries_the_uncommitted_work_that_it_needs(cli, repo):
    repo.sh("echo draft > draft; echo private > notes")
    cli.run("echo more >> draft")
    assert "your uncommitted edits to draft." in cli("apply", "--branch", "next").stderr
    assert repo.git("diff", "--name-only", "main", "next") == "draft"
    assert (repo.git("show", "next~:draft"), repo.git("show", "next:draft")) == ("draft", "draft\nmore")
    repo.sh("rm draft; git checkout -q next")
    assert cli.error("undo") == "the branch next is checked out or has new commits"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_branch_brings_its_lfs_contents(cli, repo):
    repo.sh("git lfs install --local --skip-repo; git lfs track '*.bin'")
    repo.commit()
    cli.run("echo large > x.bin")
    cli("apply", "--branch", "next")
    repo.git("checkout", "-q", "next")
    assert repo.read("x.bin") == "large\n"


def test_undo_keeps_later_edits(cli, repo):
    original = repo.read("a.txt")
    cli.run(f"{TOP}; mkdir -p new/deep; echo x > new/deep/x; rm -r src")
    cli("apply")
    assert not (repo.path / "src").exists()
    repo.sh("echo later >> a.txt; chmod 600 a.txt; echo mine > new/mine")
    assert cli.json("undo")["state"] == "pending"
    assert contents(repo.path) == {
        "a.txt": (0o600, f"{original}later\n".encode()),
        "b.txt": (0o644, b"b\n"),
        "src/c.txt": (0o644, b"c\n"),
        "new/mine": (0o644, b"mine\n"),
    }
    assert not (repo.path / "new/deep").exists()
    assert cli.error("undo") == "no run of this project is applied"


def test_undo_refuses_a_conflict_unless_asked_for_markers(cli, repo):
    cli.run(f"{TOP}; echo new > new.txt; echo more >> b.txt")
    cli("apply")
    repo.replace("a.txt", "two", "deux")
    repo.write("new.txt", "mine now\n")
    before = contents(repo.path)
    assert cli.error("undo") == "your later edits conflict with taking this back: a.txt, new.txt"
    assert contents(repo.path) == before
    cli("undo", "--markers", code=1)
    assert "<<<<<<< yours\ndeux\n=======\nline 2\n" in repo.read("a.txt")
    assert (repo.read("new.txt"), repo.read("b.txt")) == ("mine now\n", "b\n")


def test_undo_takes_back_the_last_apply_not_the_last_run(cli, repo):
    first, second = cli.run("touch one"), cli.run("touch two")
    cli("apply", second["id"])
    cli("apply", first["id"])
    assert cli.json("undo")["id"] == first["id"]
    assert cli.json("undo")["id"] == second["id"]


def test_worktrees_share_runs_but_apply_asks_before_crossing(cli, repo, tmp_path):
    run = cli.run("touch new")
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    assert "was made in" in cli.error("apply", cwd=tmp_path / "linked")
    cli("apply", run["id"], cwd=tmp_path / "linked")
    assert (tmp_path / "linked/new").exists() and not (repo.path / "new").exists()
    cli("undo", cwd=tmp_path / "linked")
    assert not (tmp_path / "linked/new").exists()


@pytest.fixture
def large_result(cli, repo, tmp_path):
    """The checkout before and after a result that touches many files."""
    repo.commit({f"d{n % 7}/f{n:03}": f"{n}\n" for n in range(MANY)})
    repo.sh("echo uncommitted >> d0/f000")
    edit = "for f in d*/f*; do echo more >> $f; done; rm -r src b.txt; echo f > src; mkdir -p b.txt z; touch b.txt/in z/last"
    expected = Repo(shutil.copytree(repo.path, tmp_path / "expected"))
    expected.sh(edit)
    cli.run(edit)
    return contents(repo.path), contents(expected.path)


def interrupt(cli, verb, number, trigger):
    """Signal the command's whole process group as soon as the trigger file changes."""
    before = trigger.read_bytes()
    process = cli.background(verb)
    while process.poll() is None and trigger.read_bytes() == before:
        pass
    if process.poll() is None:
        os.killpg(process.pid, number)
    process.communicate()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_kill_during_apply_or_undo_leaves_all_old_or_all_new(cli, repo, large_result, number):
    old, new = large_result
    chance, torn = random.Random(number), 0
    for verb in ("apply", "undo", "apply", "undo"):
        if (verb == "undo") != (contents(repo.path) == new):
            cli("undo" if verb == "apply" else "apply")
        interrupt(cli, verb, number, chance.choice(sorted(repo.path.glob("d[0-3]/f*"))))
        torn += contents(repo.path) not in (old, new)
        cli("recover")
        assert contents(repo.path) == {"pending": old, "applied": new}[cli.json("runs", "show")["state"]]
    assert (torn > 0) == (number == signal.SIGKILL)


def test_an_edit_after_the_crash_survives_recovery(cli, repo, large_result):
    old, _ = large_result
    interrupt(cli, "apply", signal.SIGKILL, repo.path / "d0/f007")
    repo.write("d0/f000", "edited after the crash\n")
    assert cli.error("run", "More") == "an interrupted apply left this checkout half changed"
    assert "were left as they are: d0/f000" in cli("recover").stdout
    assert contents(repo.path) == old | {"d0/f000": (0o644, b"edited after the crash\n")}


def test_a_crash_after_the_last_file_counts_as_applied(cli, repo):
    cli.run(TOP)
    with closing(sqlite3.connect(cli.state / "state.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER crash BEFORE UPDATE ON journal BEGIN SELECT missing(); END")
        cli("apply", code=1)
        database.execute("DROP TRIGGER crash")
    assert "had finished" in cli("recover").stdout
    assert cli.json("runs", "show")["state"] == "applied"
    cli("undo")
    assert "line 2\n" in repo.read("a.txt")


def test_recover_waits_for_a_live_apply(cli, repo, home):
    cli.run(TOP)
    cli.gate(f"sh -c 'touch {home}/gating; while test ! -e {home}/go; do sleep 0.05; done'")
    applying = cli.background("apply", "--verify")
    wait_for((home / "gating").exists)
    recovering = cli.background("recover")
    (home / "go").touch()
    assert (applying.wait(), recovering.communicate()[0]) == (0, "Nothing to recover.\n")


def test_undo_after_a_killed_apply_takes_back_only_that(cli, repo, large_result):
    large = cli.json("runs", "show")["id"]
    cli("apply", cli.run("touch earlier")["id"])
    before = contents(repo.path)
    process = cli.background("apply", large)
    wait_for(lambda: "more" in repo.read("d0/f007"))
    process.kill()
    process.wait()
    assert cli.json("undo")["id"] == large
    assert contents(repo.path) == before


def test_a_run_being_applied_is_not_pruned(cli, repo, home):
    cli.run("touch x; exit 1", code=1)
    cli.gate(f"sh -c 'touch {home}/gating; while test ! -e {home}/go; do sleep 0.05; done'")
    applying = cli.background("apply", "--verify", "--candidate", "1")
    wait_for((home / "gating").exists)
    cli("runs", "prune", "--keep", "0")
    (home / "go").touch()
    assert (applying.wait(), cli.json("undo")["files"]) == (0, ["x"])


def test_an_applied_typo_in_the_settings_can_be_undone(cli, repo):
    cli.run("echo 'bogus = 1' > syncmill.toml")
    cli("apply", "--allow-risky")
    assert cli.json("undo")["files"] == ["syncmill.toml"]


def test_results_follow_a_repository_that_moves(cli, repo, tmp_path):
    applied, pending = cli.run("touch x"), cli.run("touch y")
    cli("apply", applied["id"])
    cli.directory = repo.path.rename(tmp_path / "renamed")
    assert cli.json("undo")["files"] == ["x"]
    assert cli.json("apply")["id"] == pending["id"]
    assert cli.json("runs", "list", cwd=Repo.create(repo.path).path) == []
