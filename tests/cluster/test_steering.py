"""What the user says reaches an agent on a worker."""

from cluster.rig import result_of
from harness import wait_for


def test_an_agent_on_a_worker_is_interrupted_and_the_text_stays_out_of_temporal(cli, repo, cluster):
    machine = cluster.machine(
        solo='if grep -q private-words "$PROMPT"; then cp early late; else echo x > early; touch ~/began; sleep 600; fi'
    )
    machine.start().ready()
    running = cli.background("run", "Work", "--remote", "-a", "solo", "--max-calls", "1", "--json")
    wait_for((machine.home / "began").exists, 60)
    cli("say", "Use private-words.")

    run = result_of(running)
    [candidate], [call], [message] = run["candidates"], run["calls"], run["messages"]
    assert (candidate["files"], call["status"], call["worker"]) == (["early", "late"], "completed", machine.name)
    assert [each["how"] for each in message["deliveries"]] == ["interrupted"]
    assert "heard by solo" in cli("logs").stdout
    history = cluster.history()
    assert b"syncmill.message" in history and b"private-words" not in history
    assert cluster.refs() == []
