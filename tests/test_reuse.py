"""A pass is reused only where nothing can have changed, and says that it is."""

import pytest

COUNTED = "sh -c 'echo >> ~/gates; test ! -e ~/down'"


def is_base_reused(run):
    return run["baseline"][0]["cached"]


def test_a_reused_pass_says_so(cli, home):
    cli.gate(COUNTED)
    cli.agents(solo="touch x")
    twice = cli("run", "-s", "compete", "-a", "solo", "-a", "solo", "Work")
    assert twice.stdout.count("passed, reused") == 1
    assert sorted(candidate["reused"] for candidate in cli.json("runs", "show")["candidates"]) == [False, True]
    assert len((home / "gates").read_text()) == 2

    again = cli("run", "Work")
    assert "passes (reused from an earlier run)" in again.stderr
    assert "that is reused from an earlier run" in again.stdout
    assert "passed, reused" not in again.stdout
    assert "(reused: " in cli("logs").stdout
    assert len((home / "gates").read_text()) == 3


@pytest.mark.parametrize("change", ["variable", "file", "tag", "library", "library of the command"])
def test_the_base_runs_again_when_what_it_depends_on_changes(cli, repo, tmp_path, change):
    for name in ("library", "library of the command"):
        repo.write(tmp_path / name / "deep/ops.py", "1")
    variables = {"NODE_PATH": str(tmp_path / "library")}
    cli.gate("PYTHONPATH='../library of the command' true")
    assert [is_base_reused(cli.run("touch x", env=variables)) for _ in range(2)] == [False, True]
    if change == "variable":
        variables["FEATURE"] = "on"
    elif change == "file":
        repo.write("b.txt", "changed")
    elif change == "tag":
        repo.git("tag", "v2")
    else:
        repo.write(tmp_path / change / "deep/ops.py", "22")
    assert not is_base_reused(cli.run("touch x", env=variables))


def test_a_candidate_does_not_pass_on_an_earlier_runs_word(cli, home):
    cli.gate(COUNTED, repairs=0)
    cli.run("touch x")
    (home / "down").touch()
    run = cli.run("touch x", code=1)
    assert [(check["passed"], check["cached"]) for check in run["baseline"]] == [(False, False)]


def test_a_candidate_is_not_blamed_for_what_has_broken_the_base_since(cli, repo, home):
    tests = (
        f"import os\ndef test_server():\n    assert not os.path.exists('{home}/down')\ndef test_other():\n    pass\n"
    )
    repo.commit({"test_it.py": tests})
    cli.gate("python3 -m pytest -q -p no:xdist", repairs=0)
    cli.run("echo 'x = 1' > x.py")
    (home / "down").touch()
    (candidate,) = cli.run("echo 'x = 2' > x.py")["candidates"]
    assert (candidate["verdict"], candidate["tests"]["broken"]) == ("no_worse", [])


def test_a_candidate_gets_no_credit_for_what_has_mended_the_base_since(cli, repo, home):
    skip = f"@pytest.mark.skipif(not os.path.exists('{home}/up'), reason='down')"
    repo.commit(
        {"test_it.py": f"import os, pytest\n{skip}\ndef test_server():\n    pass\ndef test_other():\n    pass\n"}
    )
    cli.gate("python3 -m pytest -q -p no:xdist")
    cli.run("echo 'x = 1' > x.py")
    (home / "up").touch()
    assert cli.run("echo 'x = 2' > x.py")["candidates"][0]["tests"]["fixed"] == []
