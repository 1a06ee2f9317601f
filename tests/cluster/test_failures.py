"""Workers, coordinators, the server and the remote going away."""

import json
import signal

from cluster.rig import result_of
from harness import is_running, wait_for

HELD = """echo "$$ $HOME" >> $SHARED/calls; echo half > work.txt; echo halfway there
until test -e $SHARED/go; do sleep 0.1; done; echo whole > work.txt"""


def call_number(cluster, number):
    """The process and the machine of a call, once it has begun."""
    pid, home = wait_for(lambda: cluster.heard("calls")[number - 1 :], 60)[0].split()
    return pid, next(machine for machine in cluster.machines if str(machine.home) == home)


def is_heard(cli, run):
    return any("halfway there" in path.read_text() for path in cli.state.glob(f"projects/*/logs/{run}/*.activity"))


def latest(cli):
    return cli.json("runs", "list")[0]["id"]


def test_a_killed_workers_attempt_is_taken_over_and_applies(cli, repo, cluster):
    cluster.workers(2, solo=HELD)
    cli.configure(cluster={"takeover_seconds": 5})
    cli.gate("grep -q whole work.txt")
    running = cli.background("run", "Work", "--remote", "--json")
    pid, victim = call_number(cluster, 1)
    wait_for(lambda: is_heard(cli, "*"))
    victim.process.kill()
    wait_for(lambda: not is_running(pid))
    _, heir = call_number(cluster, 2)
    (cluster.shared / "go").touch()

    run = result_of(running)
    assert heir is not victim and [call["worker"] for call in run["calls"]] == [heir.name]
    assert f"a job lost its worker, so worker {heir.name} started it over" in run["notices"]
    assert run["candidates"][0]["verdict"] == "passed"
    cli("apply")
    assert (repo.read("work.txt"), cluster.refs()) == ("whole\n", [])


def test_retries_are_capped_and_the_last_worker_is_missed(cli, cluster):
    message = {"id": "m", "content": [{"type": "text", "text": "halfway there"}], "usage": {"input_tokens": 700}}
    message["model"] = "gpt-5.5"
    script = f"echo '{json.dumps({'type': 'assistant', 'message': message})}'; {HELD}"
    for machine in (cluster.machine(solo=script), cluster.machine(solo=script)):
        machine.configure(agents={"solo": machine.settings["agents"]["solo"] | {"driver": "claude"}})
        machine.start()
    for machine in cluster.machines:
        machine.ready()
    cli.configure(cluster={"takeover_seconds": 4, "max_attempts": 1})
    running = cli.background("run", "Work", "--remote", "--json")
    call_number(cluster, 1)[1].process.kill()
    failure = result_of(running, 1)["candidates"][0]["failure"]["message"]
    assert failure == "its worker was lost, and it was started 1 time (`cluster.max_attempts`)"
    assert len(cluster.heard("calls")) == 1

    cli.configure(cluster={"max_attempts": 3})
    running = cli.background("run", "Work", "--remote", "--json")
    pid, last = call_number(cluster, 2)
    wait_for(lambda: is_heard(cli, latest(cli)))
    last.process.terminate()
    run = result_of(running, 1)
    assert run["candidates"][0]["failure"]["message"] == "no worker offers solo any more"
    assert run["calls"][0]["tokens"]["input"] == 700
    assert not is_running(pid) and cluster.refs() == []
    lost = cli.json("runs", "show")
    assert (lost["cost_usd"], lost["cost_estimated"]) == (0.0035, True)
    assert cli.error("run", "Work", "--remote", "-a", "solo") == "no worker offers solo"


def test_a_gate_that_no_worker_can_run_costs_no_second_call(cli, repo, cluster):
    [machine] = cluster.workers(1, solo="touch made; cd ~/state/workspaces/worker; rm -rf gate; touch gate")
    cli.configure(cluster={"max_attempts": 1})
    cli.gate("true")
    assert cli.error("run", "Work", "--remote").startswith(f"the gate could not be run: worker {machine.name}")
    (machine.state / "workspaces/worker/gate").unlink()
    assert cli.json("runs", "resume")["candidates"][0]["verdict"] == "passed"
    assert (len(machine.prompts("solo")), cluster.refs()) == (1, [])


def test_stop_ends_the_agent_and_keeps_its_edits_even_after_a_crash(cli, cluster):
    cluster.workers(1, solo=HELD)
    for number, way in enumerate(("stop", "force", "crash"), 1):
        running = cli.background("run", "Work", "--remote")
        pid, _ = call_number(cluster, number)
        run = latest(cli)
        wait_for(lambda run=run: is_heard(cli, run))
        if way == "crash":
            running.kill()
            running.wait()
        assert cli.json("stop", run, *["--force"] * (way == "force"))["state"] == "interrupted"
        assert not is_running(pid) and cluster.refs() == []
        assert "+half\n" in cli("diff", run).stdout
    assert cli.error("stop", run) == f"{run!r} is not running"


def test_a_restarted_coordinator_rejoins_without_paying_twice(cli, repo, cluster):
    [machine] = cluster.workers(1, solo=f'if grep -q unfinished "$PROMPT"; then {HELD}; else echo first > work.txt; fi')
    cli.gate("sh -c 'grep -q whole work.txt || { echo unfinished; exit 1; }'")

    def crash(number, *arguments):
        (cluster.shared / "go").unlink(missing_ok=True)
        running = cli.background(*arguments)
        call_number(cluster, number)
        running.kill()
        running.wait()
        assert cli.json("runs", "list")[0]["state"] == "interrupted" and cluster.refs()

    # In the middle of a repair, which is still under way when it is rejoined.
    crash(1, "run", "Work", "--remote")
    resumed = cli.background("runs", "resume", "--json")
    wait_for(lambda: cli.json("runs", "show")["state"] == "running")
    (cluster.shared / "go").touch()
    run = result_of(resumed)
    assert [(each["verdict"], each["repairs"]) for each in run["candidates"]] == [("passed", 1)]
    assert [call["status"] for call in run["calls"]] == ["completed"] * 2 and len(machine.prompts("solo")) == 2

    # This one ends while nobody is waiting for it.
    cli("board", "add", "Do the unfinished work")
    crash(2, "board", "run", "--remote")
    done = machine.said.count("done in")
    (cluster.shared / "go").touch()
    wait_for(lambda: machine.said.count("done in") > done)
    assert cli.json("board", "run", "--remote")["calls"] == 1 and len(machine.prompts("solo")) == 3
    cli("apply", cli.json("runs", "list")[0]["id"])
    assert (repo.read("work.txt"), cluster.refs()) == ("whole\n", [])

    repo.write("work.txt", "whole, and more\n")
    room = cli.json("room", "create", "Do the unfinished work", "--remote")["id"]
    plan = {"goal": "Work", "final_node": "a", "nodes": [{"id": "a", "agent": "solo", "prompt": "It is unfinished"}]}
    cli("workflow", "plan", "--file", "-", "--remote", stdin=json.dumps(plan))
    in_room = ["room", "round", room, "--remote"]
    for number, begin, rejoin in ((3, in_room, in_room), (4, ["workflow", "run", "--remote"], ["workflow", "resume"])):
        crash(number, *begin)
        (cluster.shared / "go").touch()
        run = cli.json(*rejoin)
        assert (run["state"], len(run["calls"]), len(cluster.heard("calls"))) == ("pending", 1, number)
    assert cluster.refs() == []


def test_losing_the_remote_loses_no_work(cli, repo, cluster, tmp_path):
    [machine] = cluster.workers(1, solo=HELD)
    route = tmp_path / "route.git"
    route.symlink_to(cluster.remote.path)
    cli.configure(cluster={"remote": str(route)})
    running = cli.background("run", "Work", "--remote")
    call_number(cluster, 1)
    route.unlink()
    (cluster.shared / "go").touch()
    errors = running.communicate(timeout=60)[1]
    assert running.returncode == 1 and f"Error: git fetch failed for the remote {route}" in errors
    assert f"`syncmill runs resume {latest(cli)}` rejoins the work" in errors

    route.symlink_to(cluster.remote.path)
    cli("runs", "resume")
    cli("apply")
    assert (repo.read("work.txt"), len(machine.prompts("solo")), cluster.refs()) == ("whole\n", 1, [])


def test_a_short_outage_of_the_server_is_said_and_harmless(cli, cluster):
    [machine] = cluster.workers(1, solo=HELD)
    cli.configure(cluster={"takeover_seconds": 60})
    running = cli.background("run", "Work", "--remote", "--json")
    call_number(cluster, 1)
    cluster.server.process.send_signal(signal.SIGSTOP)
    try:
        assert any("Temporal went out of reach" in line for line in running.stderr)
    finally:
        cluster.server.process.send_signal(signal.SIGCONT)
    (cluster.shared / "go").touch()
    assert result_of(running)["state"] == "pending" and len(machine.prompts("solo")) == 1
