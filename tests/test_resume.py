"""`runs resume` on one machine, and what a machine with no cluster sees of it."""

from harness import wait_for

_PLANNER_AND_DOER = """
if grep -q "Plan it" "$PROMPT"; then echo "[\\"make-$$\\", \\"make-slow\\"]"; exit; fi
name=$(grep -o 'make-[a-z0-9]*' "$PROMPT" | tail -1)
if test $name = make-slow && ! test -e ~/go; then touch ~/waiting; sleep 600; fi
echo done > $name"""


def test_an_interrupted_run_keeps_its_plan_its_finished_steps_and_its_budget(cli, home):
    cli.agents(solo=_PLANNER_AND_DOER)
    running = cli.background("run", "Work", "-s", "decompose", "--max-calls", "3")
    wait_for(lambda: (home / "waiting").exists() and "completed" in str(cli.json("runs", "show")["candidates"]))
    running.terminate()
    running.wait()
    (home / "go").touch()

    run = cli.json("runs", "resume")
    assert [call["step"] for call in run["calls"] if call["status"] == "completed"] == [
        "plan",
        "subtask/1",
        "subtask/2",
    ]
    assert run["state"] == "pending" and len(run["candidates"][-1]["files"]) == 2
    assert cli.error("runs", "resume") == f"run {run['id']} is pending"


def test_an_interrupted_follow_up_resumes(cli, repo, home):
    cli.run('echo more >> notes.txt; if grep -q Again "$PROMPT" && mkdir ~/once; then sleep 600; fi')
    running = cli.background("continue", "Again please")
    wait_for((home / "once").exists)
    running.kill()
    running.wait()
    wait_for(lambda: cli.json("runs", "show")["state"] == "interrupted")
    cli("runs", "resume")
    cli("apply")
    assert repo.read("notes.txt") == "more\n" * 2
    assert [run["state"] for run in cli.json("runs", "list")] == ["applied", "superseded"]


def test_the_cluster_is_an_extra_that_only_remote_imports(cli, tmp_path):
    cli.agents(solo="touch x")
    imported = cli("run", "Work", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "syncmill.engine" in imported and "syncmill.cluster" not in imported and "temporalio" not in imported
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['temporalio'] = None")
    for command in (["worker"], ["run", "Work", "--remote"]):
        assert "the `temporal` extra" in cli.error(*command, env={"PYTHONPATH": str(tmp_path)})
