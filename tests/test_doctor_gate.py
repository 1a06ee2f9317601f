"""`doctor --gate`: the gate in a fresh workspace beside the gate in the checkout."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from calc_rig import GREEN, UNITTEST, UNRELATED, cases, set_up, short
from harness import contents, wait_for


def disagreement(cli):
    found = cli.json("doctor", "--gate", code=1)
    assert not found["agree"]
    return found


def outcomes(tests):
    return {short([test["name"]])[0]: (test["workspace"], test["checkout"]) for test in tests}


def causes(found):
    return [(cause["kind"], cause["paths"], cause["confirmed"]) for cause in found["causes"]]


def test_when_they_agree_it_counts_the_tests_and_gives_both_logs(cli, repo, tmp_path):
    set_up(cli, repo, GREEN)
    found = cli.json("doctor", "--gate", "--repo", repo.path, cwd=tmp_path)
    assert (found["agree"], found["compared"], found["causes"], found["notices"]) == (True, 2, [], [])
    (command,) = found["commands"]
    logs = {command[side]["log"] for side in ("workspace", "checkout")}
    assert len(logs) == 2 and all("Ran 2 tests" in Path(log).read_text() for log in logs)
    assert cli("doctor", "--gate").stdout.endswith("The workspace and the checkout agree: 2 tests compared.\n")


def test_plain_doctor_runs_nothing_and_the_comparison_reuses_nothing(cli, repo, home):
    cli.gate(f"sh -c 'echo gate >> {home}/ran'")
    cli.configure(workspace={"setup": [f"sh -c 'echo setup >> {home}/ran'"]})
    cli("doctor", code=None)
    assert not (home / "ran").exists()
    cli.run("true")
    (home / "ran").unlink()
    assert "only exit codes were compared" in cli("doctor", "--gate").stdout
    assert (home / "ran").read_text().split() == ["setup", "gate", "gate"]


def test_bad_input_is_refused(cli):
    assert cli.error("doctor", "--gate") == "no gate is set, so there is nothing to compare"
    cli("doctor", "--gate", "--strict", code=2)


def test_it_says_when_both_fail_or_run_no_test(cli, repo):
    set_up(cli, repo, GREEN | UNRELATED)
    assert "fails on both sides: test_calc.T.test_service." in cli("doctor", "--gate").stdout
    repo.git("rm", "-q", "test_calc.py")
    assert "The gate runs no test on either side" in cli("doctor", "--gate").stdout


def test_failed_skipped_and_missing_tests_are_named_with_the_files_behind_them(cli, repo):
    claims = {
        "reads": "open('.env').read()",
        "needs": "@unittest.skipUnless(os.path.exists('.env'), ''); True",
        "clean": "not os.path.exists('.env')",
    }
    set_up(cli, repo, GREEN | claims)
    repo.commit({".gitignore": ".env\n*.tmp\ntest_mine.py\n", ".env": "A=dummy\n", "x.tmp": ""})
    repo.write("test_mine.py", cases(mine="True"))
    found = disagreement(cli)
    assert outcomes(found["differences"]) == {
        "reads": ("failed", "passed"),
        "needs": ("skipped", "passed"),
        "clean": ("passed", "failed"),
        "mine": ("missing", "passed"),
    }
    assert causes(found) == [("ignored_file", [".env", "test_mine.py"], True)]
    assert '["/.env", "/test_mine.py"] to `workspace.include`' in found["causes"][0]["cure"]
    assert list(cli.state.rglob(".env")) == []
    cli.configure(workspace={"include": ["/.env", "/test_mine.py"]})
    assert cli.json("doctor", "--gate")["agree"]


def test_a_trial_finds_a_file_that_nothing_mentions_and_clears_one_that_is_mentioned(cli, repo):
    repo.commit({".gitignore": "*.local\n", "check": "echo see notes.local; test -f z.local", "z.local": ""})
    repo.write("notes.local", "")
    cli.gate("sh check")
    assert causes(disagreement(cli)) == [("ignored_file", ["z.local"], True)]


def test_a_flaky_test_is_no_difference(cli, repo, home):
    counter = f"open('{home}/count', 'a')"
    set_up(cli, repo, GREEN | {"alternates": f"{counter}.write('x') and {counter}.tell() % 2"})
    found = cli.json("doctor", "--gate")
    assert found["agree"] and found["differences"] == []
    assert outcomes(found["flaky"]) == {"alternates": ("passed", "failed")}


@pytest.mark.parametrize(
    ("built", "setup", "words"),
    [
        ("b\n", False, "The workspace lacks your ignored build in dist/"),
        ("old\n", True, "Your ignored dist seems stale"),
        (None, True, "The checkout lacks dist"),
    ],
)
def test_a_build_that_is_stale_or_missing(cli, repo, built, setup, words):
    repo.commit({".gitignore": "dist/\n"})
    if built:
        repo.write("dist/b.txt", built)
    if setup:
        cli.configure(workspace={"setup": ["sh -c 'mkdir -p dist; cp b.txt dist'"]})
    cli.gate("grep -q b dist/b.txt")
    (cause,) = disagreement(cli)["causes"]
    assert cause["detail"].startswith(words) and "`workspace.setup`" in cause["cure"]


def test_a_failed_set_up(cli):
    cli.gate("true")
    cli.configure(workspace={"setup": ["sh -c 'echo no network; exit 3'"]})
    found = disagreement(cli)
    assert causes(found) == [("setup", [], True)]
    assert Path(found["commands"][0]["workspace"]["log"]).read_text() == "no network\n"


def test_a_missing_program(cli, repo):
    repo.sh("echo tools/ > .gitignore; mkdir tools; printf '#!/bin/sh\n' > tools/lint; chmod +x tools/lint")
    cli.gate("tools/lint")
    assert causes(disagreement(cli)) == [("ignored_file", ["tools/"], True), ("program", [], True)]
    cli.gate("no-such-linter")
    assert "`no-such-linter` cannot start in the workspace or the checkout" in cli("doctor", "--gate").stdout


def test_a_link_that_holds_the_checkouts_path(cli, repo):
    repo.sh('ln -s "$PWD/b.txt" link')
    cli.gate("test link -ef b.txt")
    assert causes(disagreement(cli)) == [("absolute_path", ["link"], True)]
    cli.gate("cat link")
    assert "Warning: The checkout's absolute path is in link" in cli("doctor", "--gate").stdout


def test_an_empty_folder(cli, repo):
    repo.sh("mkdir -p var/uploads")
    cli.gate("test -d var/uploads")
    assert causes(disagreement(cli)) == [("empty_folder", ["var/uploads/"], True)]


_SANDBOX = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")


def test_a_write_that_the_sandbox_refuses(cli, home, monkeypatch):
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    (home / "bin" / os.path.basename(_SANDBOX)).symlink_to(_SANDBOX)
    cli.gate(f"touch {home}/written")
    found = disagreement(cli)
    assert causes(found) == [("sandbox", [], True)]
    assert "refused a write" in found["causes"][0]["detail"] and f"{home}/written" in found["causes"][0]["detail"]


def test_it_says_when_the_gate_changes_the_users_files(cli):
    cli.gate("sh -c 'echo formatted > b.txt'")
    assert "The gate changed tracked files in your checkout: b.txt." in cli("doctor", "--gate").stdout


def test_the_users_tools_are_found_and_no_hook_stays_after_an_interruption(cli, repo, home):
    repo.sh("echo .venv > .gitignore; python3 -m venv --without-pip .venv")
    repo.write(".venv/bin/suite", f"#!/bin/sh\ntest $PWD != {repo.path} || {{ touch {home}/began; sleep 60; }}\n")
    (repo.path / ".venv/bin/suite").chmod(0o755)
    cli.gate("suite", UNITTEST)
    before = contents(repo.path)
    process = cli.background("doctor", "--gate")
    wait_for((home / "began").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130 and contents(repo.path) == before
