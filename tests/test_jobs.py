"""Detached jobs."""

import os
import signal
import subprocess

import pytest

from harness import SYNCMILL, is_running, wait_for
from syncmill.board.job_history import add_to_history, job_history
from syncmill.jobs import job_log
from syncmill.state.project import open_project

WAITS = "echo partial > x; echo $$ > ~/t; mv ~/t ~/pid; echo thinking; while test ! -e ~/go; do sleep 0.05; done"


@pytest.fixture
def detached(cli, home):
    cli.agents(solo=WAITS)
    job = cli.json("run", "--prompt-file", "-", "--detach", stdin="From a pipe")
    wait_for((home / "pid").exists)
    yield job
    (home / "go").touch()
    wait_for(lambda: not is_running(job["pid"]))


def test_a_job_outlives_its_starter_and_can_be_followed(cli, home, detached):
    (job,) = cli.json("jobs")
    assert (job["id"], job["kind"], job["pid"]) == (detached["id"], "run", detached["pid"])
    assert os.getsid(detached["pid"]) == detached["pid"] and cli.prompts("solo") == ["From a pipe"]
    following = cli.background("logs", "--follow")
    assert following.stdout.readline() == f"Run {detached['id']}: route with solo\n"
    (home / "go").touch()
    assert following.stdout.read().endswith(f"Run {detached['id']} is pending.\n")
    assert cli.error("stop") == f"'{detached['id']}' is not running"
    applying = cli.json("apply", "--detach")
    wait_for(lambda: not is_running(applying["pid"]))
    assert '"applied"' in cli("logs", "--follow").stdout and (cli.directory / "x").exists()


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_stop_ends_the_agents_and_keeps_their_edits(cli, home, detached, flags):
    if flags:
        os.kill(detached["pid"], signal.SIGSTOP)
    assert cli.json("stop", detached["id"][:2], *flags)["state"] == "interrupted"
    assert not is_running((home / "pid").read_text().strip())
    assert "+partial" in cli("diff").stdout


def test_a_mistake_is_reported_in_the_foreground(cli):
    assert cli.error("run", "Work", "--detach") == "no agent is installed"
    assert not any((cli.state / "detached").iterdir())


def test_only_the_latest_logs_of_board_jobs_are_kept(cli, repo):
    project = open_project(repo.path)
    for number in range(22):
        job_log(f"j{number}").touch()
        add_to_history(project, f"j{number}")
    kept = {f"j{number}" for number in range(2, 22)}
    assert set(job_history(project)) == {log.stem for log in (cli.state / "detached").iterdir()} == kept


def test_a_run_in_another_terminal_can_be_followed(cli, home):
    cli.agents(solo=WAITS)
    cli.background("run", "Work")
    wait_for((home / "pid").exists)
    following = cli.background("logs", "--follow")
    assert following.stdout.readline().endswith("-1 solo] thinking\n")
    (home / "go").touch()
    assert following.stdout.read().endswith("is pending.\n")


def test_a_detached_run_reads_a_prompt_from_a_pipe(cli, repo):
    cli.agents(solo="touch x")
    command = ["bash", "-c", '"$@" run --prompt-file <(echo Piped) --detach', "bash", *SYNCMILL]
    subprocess.run(command, cwd=repo.path, check=True, capture_output=True)
    cli("logs", "--follow")
    assert "Piped" in cli.prompts("solo")[0]


def test_following_a_job_that_fails_gives_its_cause_and_exits_1(cli):
    cli.run("touch x")
    cli.gate("sh -c 'sleep 0.3; test ! -e x'")
    cli("apply", "--verify", "--detach")
    assert "Error: the merged result fails" in cli("logs", "--follow", code=1).stdout
