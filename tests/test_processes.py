"""No descendant outlives its call, and what it had edited is kept."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from harness import contents, is_running, wait_for
from syncmill.system import guard

_LSOF = shutil.which("lsof")

STUBBORN = """\
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork():
    sys.exit()
os.setsid()
open(sys.argv[1] + ".new", "w").write(str(os.getpid()))
os.rename(sys.argv[1] + ".new", sys.argv[1])
os.execve("/bin/sleep", ["sleep", "300"], {})
"""


@pytest.fixture
def stray(home):
    """A script that edits, then leaves an orphan which ignores SIGTERM, in a new session, with stdout open."""
    (home / "stubborn.py").write_text(STUBBORN)
    bystander = subprocess.Popen(["sleep", "300"])
    yield "echo partial > work.txt; python3 ~/stubborn.py ~/pid; while test ! -e ~/pid; do sleep 0.02; done"
    assert bystander.poll() is None
    bystander.kill()
    bystander.wait()


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="this orphan also clears its environment")


@linux_only
def test_a_stray_child_does_not_outlive_success(cli, home, stray):
    run = cli.run(stray)
    assert (run["state"], run["candidates"][0]["files"]) == ("pending", ["work.txt"])
    assert not is_running((home / "pid").read_text())


@linux_only
def test_a_timeout_ends_the_tree_and_keeps_the_edits(cli, home, stray):
    run = cli.run(f"{stray}; sleep 300", "-t", "3", code=1)
    candidate = run["candidates"][0]
    assert (run["state"], candidate["status"], candidate["files"]) == ("failed", "timeout", ["work.txt"])
    assert not is_running((home / "pid").read_text())
    assert "+partial" in cli("diff").stdout


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_every_agent_and_keeps_the_edits(cli, repo, home, stray, number):
    cli.agents(one=f"{stray}; sleep 300", two="echo two > two.txt; echo $$ > ~/two; sleep 300")
    process = cli.background("run", "-s", "compete", "Work")
    pids = [wait_for(lambda name=name: (home / name).exists() and (home / name).read_text()) for name in ("pid", "two")]
    os.killpg(process.pid, number)
    assert process.wait() == (-9 if number == signal.SIGKILL else 130)
    if number == signal.SIGKILL:
        wait_for(lambda: cli.json("runs", "list")[0]["state"] != "running")
    assert not any(is_running(pid.strip()) for pid in pids)
    run = cli.json("runs", "show")
    assert run["state"] == "interrupted"
    assert [(each["status"], each["files"]) for each in run["candidates"]] == [
        ("interrupted", ["work.txt"]),
        ("interrupted", ["two.txt"]),
    ]
    cli("apply", "--candidate", "one")
    assert repo.read("work.txt") == "partial\n"


def test_cleanup_spares_a_live_workspace_and_abandoned_edits(cli, home):
    cli.configure(workspace={"keep": 0})
    cli.agents(solo="echo partial > work.txt; touch ~/started; sleep 300")
    process = cli.background("run", "Work")
    wait_for((home / "started").exists)
    cli("runs", "prune", "--keep", "0")
    assert cli("recover").stdout == "Nothing to recover.\n"
    assert cli.json("runs", "show")["state"] == "running"
    process.kill()
    process.wait()
    cli("runs", "prune", "--keep", "0")
    (abandoned,) = wait_for(lambda: [run for run in cli.json("runs", "list") if run["state"] == "interrupted"])
    assert cli.run("ls")["candidates"][0]["reply"] == "a.txt\nb.txt\nsrc"
    assert "+partial" in cli("diff", abandoned["id"]).stdout


def test_kills_at_random_moments_leave_the_checkout_and_the_next_run_whole(cli, repo):
    repo.write("untracked", "u\n")
    before, chance = contents(repo.path, with_git=True), random.Random(1)
    cli.agents(one="echo 1 > x", two="echo 2 > x")
    cli.gate("test -f x")
    started = time.monotonic()
    cli("run", "-s", "compete", "Work")
    length = time.monotonic() - started
    for _ in range(8):
        process = cli.background("run", "-s", "compete", "Work")
        time.sleep(chance.uniform(0.3, 1) * length)
        process.kill()
        process.wait()
    assert [each["files"] for each in cli.json("run", "-s", "compete", "Work")["candidates"]] == [["x"], ["x"]]
    wait_for(lambda: all(run["state"] != "running" for run in cli.json("runs", "list")))
    assert contents(repo.path, with_git=True) == before


def test_silence_ends_a_call_and_output_puts_that_off(cli):
    cli.agents(quiet="sleep 300", chatty="for n in 1 2 3 4 5 6 7 8 9; do echo $n; sleep 0.3; done; touch x")
    limits = {f"SYNCMILL_AGENTS__{name}__SILENCE_SECONDS": "2" for name in ("QUIET", "CHATTY")}
    run = cli.json("run", "-s", "compete", "Work", env=limits)
    assert [each["outcome"] for each in run["candidates"]] == ["timeout: silent for 2 s", "unchecked"]


def test_output_past_the_cap_fails_the_call_and_keeps_the_edit(cli):
    run = cli.run("echo kept > x; yes", env={"SYNCMILL_AGENTS__SOLO__OUTPUT_MAX_BYTES": "100000"}, code=1)
    assert (run["candidates"][0]["outcome"], run["candidates"][0]["files"]) == (
        "failed: printed more than 100,000 bytes",
        ["x"],
    )
    assert sum(log.stat().st_size for log in cli.state.glob("projects/*/logs/*/call-1.std*")) == 100_000


def test_a_long_line_arrives_whole(cli):
    cli.fake_claude("touch x; python3 -c \"print('x' * 900_000)\"")
    assert cli.json("run", "Work")["candidates"][0]["reply"] == "x" * 900_000


def test_a_large_prompt_does_not_deadlock_with_large_output(cli, repo):
    cli.configure(agents={"loud": {"command": ["sh", "-c", "yes | head -c 200000; cat > prompt"]}})
    prompt = "".join(f"{n:09}\n" for n in range(30_000))
    cli("run", "--prompt-file", "-", stdin=prompt)
    cli("apply")
    assert repo.read("prompt") == prompt


def test_an_agent_need_not_read_its_prompt(cli):
    cli.configure(agents={"deaf": {"command": ["touch", "x"]}})
    assert cli.json("run", "--prompt-file", "-", stdin="x" * 500_000)["state"] == "pending"


def test_an_agent_that_lingers_after_its_result_succeeds(cli, home):
    cli.fake_claude("touch x")
    (home / "linger").touch()
    assert cli.json("run", "Work")["candidates"][0]["status"] == "completed"


def test_a_hanging_gate_times_out_with_its_tree(cli, home):
    cli.gate("sh -c 'test ! -e x || { sleep 300 & echo $! > ~/pid; wait; }'", timeout_seconds=2)
    (check,) = cli.run("touch x", code=1)["candidates"][0]["checks"]
    assert (check["passed"], check["summary"]) == (False, "timed out after 2 s")
    assert not is_running((home / "pid").read_text().strip())


def test_without_adoption_a_descendant_is_found_by_its_mark():
    marked = subprocess.Popen(["sleep", "300"], env={**os.environ, "MARK_1": "1"}, start_new_session=True)
    other = subprocess.Popen(["sleep", "300"], env={**os.environ, "MARK_2": "1"}, start_new_session=True)
    try:
        assert guard.marked("MARK_1", group=-1) == {marked.pid}
        assert guard.marked("MARK_3", group=other.pid) == {other.pid}
    finally:
        for process in (marked, other):
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("setsid sleep 300 > /dev/null 2>&1 & echo $!", marks=pytest.mark.skipif(not _LSOF, reason="lsof")),
        "python3 -c \"import subprocess as s; print(s.Popen(['sleep', '300'], process_group=0, stdout=-3).pid)\"",
    ],
)
def test_as_on_macos_an_orphan_with_hidden_variables_is_ended(script):
    program = f"""from syncmill.system import guard
guard.adopt_orphans = lambda: False
argv = [{shutil.which("env")!r}, "-i", "PATH={os.environ["PATH"]}", "sh", "-c", {script!r}]
tree = guard.ProcessTree(argv, {{}}, "SYNCMILL_MARK_{os.urandom(8).hex()}")
while tree.root_is_running():
    pass
tree.end()"""
    orphan = int(subprocess.check_output([sys.executable, "-c", program], start_new_session=True))
    survived = is_running(orphan)
    if survived:
        os.kill(orphan, signal.SIGKILL)
    assert not survived


def test_files_hidden_from_a_starting_cli_survive_a_kill(cli, repo, home):
    repo.commit({"opencode.json": "{}"})
    cli.configure(opencode={"command": ["sh", "-c", "test ! -e opencode.json && touch x ~/started; sleep 300"]})
    process = cli.background("run", "Work")
    wait_for((home / "started").exists)
    process.kill()
    wait_for(lambda: cli.json("runs", "show")["state"] == "interrupted")
    assert cli.json("runs", "show")["candidates"][0]["files"] == ["x"]


@pytest.mark.parametrize("owner_too", [False, True])
def test_an_agent_is_ended_even_if_its_guard_is_killed(cli, home, owner_too):
    cli.agents(solo="touch x; echo $$ $PPID > ~/new; mv ~/new ~/pids; sleep 300")
    process = cli.background("run", "Work")
    wait_for((home / "pids").exists)
    agent, its_guard = map(int, (home / "pids").read_text().split())
    if owner_too:
        os.kill(process.pid, signal.SIGSTOP)
    os.kill(its_guard, signal.SIGKILL)
    if owner_too:
        process.kill()
    process.wait()
    assert cli.json("runs", "show")["candidates"][0]["files"] == ["x"]
    assert not is_running(agent)


def test_a_second_interrupt_ends_a_hanging_filter(cli, repo, home):
    repo.sh("echo 'b.txt filter=slow' > .gitattributes; git config filter.slow.smudge 'echo $$ > ~/pid; sleep 300'")
    cli.agents(solo="true")
    process = cli.background("run", "Work")
    pid = wait_for(lambda: (home / "pid").exists() and (home / "pid").read_text().strip())
    wait_for(lambda: process.send_signal(signal.SIGINT) or time.sleep(0.5) or process.poll())
    assert process.returncode == 130 and not is_running(pid)
