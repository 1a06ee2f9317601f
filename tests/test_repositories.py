"""Every kind of repository: a run leaves it alone, and an apply equals the same edit made by hand."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import Repo, contents

EDIT = "echo more >> b.txt; echo new > src/new.txt"
COMMIT = "git add -A; git commit -qm x"
LFS = (
    f"git lfs install --local --skip-repo; echo '*.bin filter=lfs -text' > .gitattributes; echo big > big.bin; {COMMIT}"
)
SUBMODULE = f"""git init -q ../lib; (cd ../lib; echo lib > lib.txt; echo '*.log' > .gitignore; {COMMIT})
git submodule -q add ../lib vendor/lib; {COMMIT}"""
HOOK = "mkdir ~/hooks; git config --global core.hooksPath ~/hooks; h=~/hooks/post-checkout; touch $h; chmod +x $h"
CRLF_EDIT = r"printf 'three\r\n' >> dos.txt"
DOS = r"printf 'one\r\ntwo\r\n' > dos.txt"
LATIN_NAME = r'"$(printf "caf\351")"'
MIDDLE = "sed s/^line.10$/ten/ a.txt > t; cat t > a.txt; rm t"
BACKDATED = "touch -t 202001010000 b.txt"


def clone(options):
    return f"""echo 2 > b.txt; {COMMIT}; echo 3 > b.txt; {COMMIT}; git config uploadpack.allowFilter true
    mv "$PWD" ../origin; cd ..; git clone -q {options} "file://$PWD/origin" project"""


# name: (set-up in the user's checkout, the agent's edit)
CASES = {
    "plain": ("", EDIT),
    "staged, unstaged and untracked": (
        "echo s >> a.txt; git add a.txt; echo u >> a.txt; echo n > n; rm src/c.txt; touch src/d",
        EDIT,
    ),
    "intent to add": ("echo n > n; git add -N n", "echo more >> n"),
    "assume unchanged": ("git update-index --assume-unchanged b.txt; echo hidden >> b.txt", EDIT),
    "skip worktree": ("git update-index --skip-worktree b.txt; echo hidden >> b.txt", EDIT),
    "both index bits": (
        "git update-index --skip-worktree b.txt; git update-index --assume-unchanged b.txt; echo h >> b.txt",
        EDIT,
    ),
    "committed ignored file": (
        f"echo '*.log' > .gitignore; echo 1 > x.log; git add -f x.log; {COMMIT}",
        "echo 2 >> x.log",
    ),
    "staged ignored file": (
        f"echo '*.log' > .gitignore; {COMMIT}; echo 1 > x.log; git add -f x.log; git update-index --assume-unchanged a.txt",
        "echo 2 >> x.log",
    ),
    "binary, mode, link and rename": (
        "",
        r"printf 'a\0\377b' > blob; chmod +x b.txt; ln -s b.txt link; mv a.txt src/moved.txt",
    ),
    "file and directory swapped": ("", "rm -r src b.txt; echo file > src; mkdir b.txt; echo in > b.txt/in"),
    "directory becomes a link": ("mkdir real; echo r > real/c.txt", "rm -r src; ln -s real src"),
    "link becomes a directory": (f"ln -s src link; {COMMIT}", "rm link; mkdir link; echo other > link/c.txt"),
    "committed crlf": (f"{DOS}; {COMMIT}", CRLF_EDIT),
    "global autocrlf": (
        f"git config --global core.autocrlf true; {DOS}; {COMMIT}; rm *.txt src/*; git checkout -q .",
        CRLF_EDIT,
    ),
    "local autocrlf": (f"git config core.autocrlf true; {DOS}; {COMMIT}; rm *.txt src/*; git checkout -q .", CRLF_EDIT),
    "local filter": (
        f"""git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
        echo '*.low filter=up' > .gitattributes; echo quiet > x.low; {COMMIT}""",
        "echo more >> x.low",
    ),
    "latin-1 content": (rf"printf 'caf\351\n' > l.txt; {COMMIT}", r"printf 'na\357ve\n' >> l.txt"),
    "odd names": (
        f"echo 1 > 'a b'; echo 1 > 한글; {COMMIT}",
        "echo 2 >> 'a b'; echo 2 >> 한글; echo 3 > 'line\nbreak'; echo 4 > ./-rf; echo 5 > ':(top)*'",
    ),
    "non-utf-8 name": (f"echo 1 > {LATIN_NAME}; {COMMIT}", f"echo 2 >> {LATIN_NAME}; echo 3 > {LATIN_NAME}2"),
    "non-utf-8 name unquoted": (f"git config core.quotepath false; echo 1 > {LATIN_NAME}", EDIT),
    "signing and a failing hook": (
        """git config --global commit.gpgsign true; git config --global gpg.program false; echo dirty >> a.txt
        mkdir -p .git/hooks; printf '#!/bin/sh\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*""",
        EDIT,
    ),
    "split index": ("git config core.splitIndex true; git update-index --split-index; echo d >> a.txt", EDIT),
    "lfs untouched": (LFS, EDIT),
    "lfs edited": (LFS, "echo bigger >> big.bin; echo other > new.bin"),
    "lfs dirty": (f"{LFS}; echo dirty >> big.bin", "echo more >> big.bin"),
    "lfs pattern added": (LFS, "echo '*.dat filter=lfs -text' >> .gitattributes; echo data > x.dat"),
    "shallow": (clone("--depth 1"), f"git log > /dev/null; {EDIT}"),
    "partial": (clone("--filter=blob:none"), EDIT),
    "borrowed objects": ('mv "$PWD" ../origin; cd ..; git clone -q --shared origin project', EDIT),
    "linked worktree": (
        'mv "$PWD" ../main; cd ../main; git worktree add -q ../project; echo d >> ../project/a.txt',
        EDIT,
    ),
    "sha-256": (f"rm -rf .git; git init -q --object-format=sha256; {COMMIT}", EDIT),
    "unborn": ("rm -rf .git; git init -q; git add a.txt", EDIT),
    "empty": ("rm -rf .git *; git init -q", "echo first > first"),
    "detached": ("git checkout -q --detach", EDIT),
    "submodule": (SUBMODULE, "cat vendor/lib/lib.txt > copy; echo more >> vendor/lib/lib.txt"),
    "dirty submodule": (
        f"{SUBMODULE}; echo d >> vendor/lib/lib.txt; echo u > vendor/lib/u",
        "echo more >> vendor/lib/u",
    ),
    "uninitialised submodule": (f"{SUBMODULE}; git submodule -q deinit -f vendor/lib", EDIT),
    "nested repository": (f"git init -q inner; cd inner; echo i > i; {COMMIT}", "echo more >> inner/i"),
    "nested repository without a commit": ("git init -q inner; echo i > inner/i", "echo more >> inner/i"),
    "color.ui": ("git config --global color.ui always", EDIT),
    "diff.external": ("git config --global diff.external 'echo prose'", EDIT),
    "diff.noprefix": ("git config --global diff.noprefix true", "mkdir d; echo new > d/new.txt"),
    "diff.context": ("git config --global diff.context 0", MIDDLE),
    "textconv": ("git config --global diff.up.textconv 'tr a-z A-Z <'; echo '* diff=up' > .gitattributes", EDIT),
    "apply.whitespace": ("git config --global apply.whitespace fix", "echo 'trailing  ' >> b.txt"),
    "failing checkout hook": (f"{HOOK}; printf '#!/bin/sh\nexit 1' > $h", EDIT),
    "writing checkout hook": (f"{HOOK}; printf '#!/bin/sh\necho x > hooked' > $h", EDIT),
    "touched file": (BACKDATED, "echo more >> a.txt"),
    "same-second edit": (
        f"git config core.trustctime false; {BACKDATED}; git add b.txt; echo B > b.txt; {BACKDATED} .git/index",
        "cat b.txt > copy",
    ),
}

# The agent uses git itself. name: (set-up, what the agent does, the same without git)
GIT_CASES = {
    "commits": ("", f"{EDIT}; {COMMIT}", EDIT),
    "switches branch": ("", f"git checkout -qb other; {EDIT}; {COMMIT}; echo 1 > loose", f"{EDIT}; echo 1 > loose"),
    "deletes .git": ("", f"rm -rf .git; {EDIT}", EDIT),
    "starts a repository": (
        "",
        f"git init -q app; cd app; echo 1 > f; echo skip > .gitignore; echo s > skip; {COMMIT}; git init -q deep; echo 2 > deep/g",
        "mkdir -p app/deep; cd app; echo 1 > f; echo skip > .gitignore; echo 2 > deep/g",
    ),
    "pushes": ("", f"{EDIT}; {COMMIT}; ! git push origin HEAD:refs/heads/agent-work", EDIT),
    "force-adds": ("echo '*.log' > .gitignore", "echo 1 > x.log; echo 2 > y.log; git add -f x.log", "echo 1 > x.log"),
    "leaves caches": ("", f"{EDIT}; mkdir __pycache__ .pytest_cache; touch __pycache__/x.pyc .pytest_cache/v", EDIT),
    "commits lfs": (LFS, f"echo bigger >> big.bin; {COMMIT}", "echo bigger >> big.bin"),
}


def check_round_trip(cli, repo, tmp_path, script, by_hand):
    expected = Repo(shutil.copytree(repo.path, tmp_path / "expected", symlinks=True))
    expected.sh(by_hand)
    git_dir = Path(repo.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    files, internals = contents(repo.path), contents(git_dir, with_git=True)

    run = cli.run(f"cp -RP . {tmp_path}/seen\n{script}")
    assert run["state"] == "pending"
    assert contents(tmp_path / "seen") == files
    assert contents(repo.path) == files

    cli("apply", *(["--allow-risky"] if "add -f" in script else []))
    assert contents(repo.path) == contents(expected.path)
    cli("undo")
    assert contents(repo.path) == files
    assert contents(git_dir, with_git=True) == internals


def set_up(repo, script):
    if "git lfs" in script and not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    if "351" in script and os.uname().sysname == "Darwin":
        pytest.skip("names must be UTF-8 here")
    repo.sh(script)


@pytest.mark.parametrize("name", CASES)
def test_repository(cli, repo, tmp_path, name):
    script, edit = CASES[name]
    set_up(repo, script)
    check_round_trip(cli, repo, tmp_path, edit, edit)


@pytest.mark.parametrize("name", GIT_CASES)
def test_agent_that_uses_git(cli, repo, tmp_path, name):
    script, edit, by_hand = GIT_CASES[name]
    set_up(repo, script)
    check_round_trip(cli, repo, tmp_path, edit, by_hand)


@pytest.mark.parametrize(
    "name",
    [
        "color.ui",
        "diff.external",
        "diff.noprefix",
        "diff.context",
        "textconv",
        "odd names",
        "binary, mode, link and rename",
    ],
)
def test_the_patch_applies_whatever_the_diff_settings(cli, repo, tmp_path, name):
    script, edit = CASES[name]
    repo.sh(script)
    expected = Repo(shutil.copytree(repo.path, tmp_path / "expected"))
    expected.sh(edit)
    cli.run(edit, "--emit-patch", tmp_path / "result.patch")
    assert cli("diff", text=False).stdout == (tmp_path / "result.patch").read_bytes()
    repo.git("apply", tmp_path / "result.patch")
    assert contents(repo.path) == contents(expected.path)


@pytest.mark.parametrize(
    "ignore",
    [
        "echo secret > .gitignore",
        "mkdir -p .git/info; echo secret > .git/info/exclude",
        "echo secret > ~/ignore; git config --global core.excludesFile ~/ignore",
        "git init -q inner; mkdir -p inner/.git/info; echo secret > inner/.git/info/exclude; cd inner",
    ],
)
def test_an_ignored_file_never_reaches_the_agent(cli, repo, ignore):
    repo.sh(f"{ignore}; echo hunter2 > secret")
    assert cli.run("find . -name secret > found")["candidates"][0]["added"] == 0


def test_a_sparse_checkout_gets_a_full_workspace(cli, repo):
    repo.commit({"far/x.txt": "x\n", "far/y.txt": "y\n"})
    repo.git("sparse-checkout", "set", "--sparse-index", "src")
    before = contents(repo.path, with_git=True)
    run = cli.run("cat far/x.txt >> src/c.txt; echo more >> far/y.txt")
    assert run["candidates"][0]["files"] == ["far/y.txt", "src/c.txt"]
    cli("apply")
    assert (repo.read("src/c.txt"), repo.read("far/y.txt")) == ("c\nx\n", "y\nmore\n")
    assert not (repo.path / "far/x.txt").exists()
    cli("undo")
    assert contents(repo.path, with_git=True) == before
    cli.run("rm far/x.txt")
    assert cli.error("apply") == "the result deletes files outside your sparse checkout: far/x.txt"


def test_a_sparse_partial_clone_fetches_into_the_store_or_is_refused(cli, repo, tmp_path):
    repo.commit({"far/x.txt": "x\n"})
    repo.sh(clone("--filter=blob:none --sparse"))
    before = contents(repo.path, with_git=True)
    (tmp_path / "origin").rename(tmp_path / "away")
    cli.agents(solo="cat far/x.txt > copy")
    assert cli.error("run", "Copy it") == "this partial clone lacks files that its remote did not supply"
    (tmp_path / "away").rename(tmp_path / "origin")
    cli("run", "Copy it")
    assert contents(repo.path, with_git=True) == before
    cli("apply")
    assert repo.read("copy") == "x\n"


def test_modes_are_kept(cli, repo):
    repo.sh("chmod 600 a.txt b.txt; chmod 640 src/c.txt")
    cli.run("echo more >> b.txt; mv a.txt moved.txt; chmod +x src/c.txt")
    cli("apply")
    modes = {name: mode for name, (mode, _) in contents(repo.path).items()}
    assert modes == {"b.txt": 0o600, "moved.txt": 0o600, "src/c.txt": 0o750}


@pytest.mark.parametrize(("autocrlf", "ending"), [("input", b"\r\n"), ("true", b"\n")])
def test_line_endings_that_git_would_not_write_are_kept(cli, repo, autocrlf, ending):
    repo.git("config", "core.autocrlf", autocrlf)
    (repo.path / "mine.txt").write_bytes(b"one" + ending)
    cli.run("cat mine.txt mine.txt > t; mv t mine.txt")
    cli("apply")
    assert (repo.path / "mine.txt").read_bytes() == (b"one" + ending) * 2


PURGE = (
    "echo amended > src/c.txt; git commit -qam x --amend; git reflog expire --expire=now --all; git gc -q --prune=now"
)


@pytest.mark.parametrize("when", ["during", "after"])
@pytest.mark.parametrize("other_disk", [False, True])
def test_a_result_survives_the_users_gc(cli, repo, monkeypatch, when, other_disk):
    if other_disk and not os.path.isdir("/dev/shm"):
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm" if other_disk else None) as state:
        monkeypatch.setenv("SYNCMILL_HOME", state)
        cli.run(f"echo more >> b.txt; cd {repo.path}; {PURGE if when == 'during' else ''}")
        repo.sh(PURGE)
        cli("runs", "prune")
        cli("continue", "Once more")
        assert "+more" in cli("diff").stdout
        cli("apply")
        assert (repo.read("b.txt"), repo.read("src/c.txt")) == ("b\nmore\nmore\n", "amended\n")


def test_a_result_survives_the_loss_of_the_history(cli, repo):
    cli.run(EDIT)
    repo.sh("rm -rf .git/objects .git/refs .git/logs .git/index; git init -q")
    cli("apply")
    assert repo.read("b.txt") == "b\nmore\n"


def test_the_agent_sees_history_tags_and_a_clean_status(cli, repo):
    repo.git("tag", "-a", "v1", "-m", "v1")
    repo.write("untracked", "u\n")
    run = cli.run(
        "git status --porcelain; git describe --abbrev=0; git log --format=%s; git config user.name; git remote"
    )
    assert run["candidates"][0]["reply"] == "v1\nWork so far\nCommit\nTest User"


def test_git_variables_from_a_hook_do_not_steer_the_run(cli, repo, tmp_path):
    other = Repo.create(tmp_path / "other")
    routed = {"GIT_DIR": str(other.path / ".git"), "GIT_INDEX_FILE": str(other.path / ".git/index")}
    before = contents(other.path, with_git=True)
    assert cli.run(f"{EDIT}; {COMMIT}", env=routed)["candidates"][0]["files"] == ["b.txt", "src/new.txt"]
    assert contents(other.path, with_git=True) == before


def test_a_state_home_inside_the_checkout_is_not_snapshotted(cli, repo, monkeypatch):
    monkeypatch.setenv("SYNCMILL_HOME", str(repo.path / "state"))
    assert cli.run("ls")["candidates"][0]["reply"] == "a.txt\nb.txt\nsrc"


def test_a_submodules_own_filter_never_garbles_its_files(cli, repo, tmp_path):
    repo.sh(f"""{SUBMODULE}; cd vendor/lib; echo 's.txt filter=rot' > .gitattributes
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; echo hello > s.txt; {COMMIT}""")
    check_round_trip(cli, repo, tmp_path, "echo world >> vendor/lib/s.txt", "echo world >> vendor/lib/s.txt")


@pytest.mark.parametrize(
    ("script", "edit"),
    [
        (f"mkdir build; echo a > build/a.sh; {COMMIT}; echo build/ > .gitignore", "mv build/a.sh build/b.sh"),
        (f"{SUBMODULE}; echo lib/ > .gitignore", "cd vendor/lib; echo n > new.txt; mkdir d; echo d > d/d.txt"),
    ],
)
def test_a_file_that_is_ignored_by_accident_arrives(cli, repo, tmp_path, script, edit):
    repo.sh(script)
    check_round_trip(cli, repo, tmp_path, edit, edit)


def test_files_that_git_leaves_out_are_named_and_do_not_linger(cli, repo):
    repo.sh(f"{SUBMODULE}; git submodule -q deinit -f vendor/lib; echo '.env*' > .gitignore")
    cli.agents(solo="ls -A vendor/lib; touch .env.example vendor/lib/.new")
    assert "left out, as ignored files: .env.example, vendor/lib/" in cli("run", "Work").stdout
    assert cli.json("run", "Work")["candidates"][0]["reply"] == ""


def test_what_a_filter_hides_survives_an_apply(cli, repo):
    repo.sh("""git config filter.strip.clean 'grep -v ^OUTPUT'; echo 'a.txt filter=strip' > .gitattributes
        echo 'OUTPUT precious' >> a.txt""")
    cli.run(MIDDLE)
    cli("apply")
    assert "ten\n" in repo.read("a.txt") and repo.read("a.txt").endswith("OUTPUT precious\n")
    cli.run("echo appended >> a.txt")
    assert cli.error("apply") == "the result would overwrite a part of a.txt that a git filter hides"
