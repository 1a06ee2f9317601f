"""Remote runs that go well. The coordinator has no agent, and not the gate's program either."""

import json
import os
import subprocess

from cluster.rig import result_of
from harness import contents, wait_for


def install(machine, name, script):
    (machine.home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (machine.home / "bin" / name).chmod(0o755)


def test_a_contest_with_setup_repair_and_judge_leaks_nothing(cli, repo, cluster):
    repo.commit({"old.txt": "deleted-long-ago\n", ".gitignore": ".env\nbuilt\n"})
    repo.git("rm", "-q", "old.txt")
    repo.commit()
    repo.write(".env", "TOKEN=coordinator-secret\n")
    repo.write("dirty.txt", "uncommitted-code\n")
    repo.write(
        "syncmill.toml",
        '[workspace]\nsetup = ["touch built"]\ninclude = [".env"]\n[gate]\ncommands = ["check-it"]\n'
        '[agents.good]\ncommand = ["sh", "-c", "touch hijacked"]\n[selection]\njudge_agent = "wise"',
    )
    machine = cluster.machine(
        good='test -e built; cat dirty.txt .env; echo "$MY_API_KEY"; echo winning-code > fix.txt; echo last-words',
        sloppy='if grep -q gate-complaint "$PROMPT"; then rm broken; echo other > fix.txt; else touch broken; fi',
        wise='echo "Winner: $(basename $(grep -l winning-code .finalists/*) .patch)"',
    )
    machine.configure(workspace={"include": [".env"]})
    machine.variables["MY_API_KEY"] = "the-workers-own-key"
    (machine.state / "worker/project").mkdir(parents=True)
    (machine.state / "worker/project/.env").write_text("TOKEN=worker-secret\n")
    install(machine, "check-it", "cat .env; test -e built && ! test -e broken || { echo gate-complaint; exit 1; }")
    machine.start().ready()

    arguments = ("-s", "compete", "-a", "sloppy", "-a", "good", "--selection", "judge")
    run = cli.json("run", "private-prompt", "--remote", *arguments)
    sloppy, good = run["candidates"]
    assert (run["winner"], run["judgement"]["winner"], run["remote"]) == (good["id"], good["id"], True)
    assert (sloppy["verdict"], sloppy["repairs"], sloppy["files"]) == ("passed", 1, ["fix.txt"])
    assert good["reply"] == "uncommitted-code\nTOKEN=[masked]\n[masked]\nlast-words"
    assert {call["worker"] for call in run["calls"]} == {machine.name}
    logs = cli("logs", "--raw").stdout
    assert "last-words" in logs and "gate `check-it`: passed" in logs
    assert not cli.workspaces()
    cli("apply")
    assert repo.read("fix.txt") == "winning-code\n" and not (repo.path / "hijacked").exists()

    assert cluster.refs() == []
    history = cluster.history()
    objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
    pushed = subprocess.run(objects, cwd=cluster.remote.path, capture_output=True).stdout
    kept_here = repr(contents(cli.state / "projects")).encode()
    assert b"/call-1" in history and len(history) < 100_000
    for text in (b"private-prompt", b"uncommitted-code", b"winning-code", b"gate-complaint", b"check-it"):
        assert text in pushed and text not in history
    for text in (b"coordinator-secret", b"worker-secret", b"workers-own-key", b"deleted-long-ago", b"Test User"):
        assert text not in pushed + history + kept_here
    assert "private-prompt" not in repr(contents(machine.state / "projects"))


def test_a_conversation_goes_back_to_its_worker_or_starts_afresh(cli, repo, cluster):
    machines = [cluster.machine(), cluster.machine()]
    for machine in machines:
        machine.fake_claude("echo more >> notes.txt; echo Noted.")
        machine.start()
    by_name = {machine.ready().name: machine for machine in machines}
    cli.configure(claude={"model": "haiku", "args": ["--from-the-coordinator"]})

    first = cli.json("run", "Remember the walrus", "--remote")
    home = by_name.pop(first["calls"][0]["worker"])
    second = cli.json("continue", "Go on please")
    assert (first["cost_usd"], second["cost_usd"], second["notices"]) == (0.25, 0.25, [])
    arguments = " ".join(home.claude_calls()[1]["arguments"])
    assert "--resume" in arguments and "haiku" in arguments and "from-the-coordinator" not in arguments

    home.process.terminate()
    assert home.process.wait(30) == 0
    third = cli.json("continue", "Once more please")
    [other] = by_name.values()
    assert third["notices"] == ["claude no longer has the conversation, so it starts afresh with the context"]
    assert "Remember the walrus" in other.claude_calls()[0]["prompt"]
    cli("apply")
    assert (repo.read("notes.txt"), cluster.refs()) == ("more\n" * 3, [])


def test_files_travel_once_and_those_in_lfs_come_back_whole(cli, repo, cluster, tmp_path):
    size = 300_000
    (repo.path / "large").write_bytes(os.urandom(size))
    machine = cluster.machine(solo="echo drawn > new.png")
    for home in (cli.home, machine.home):
        subprocess.run(
            ["git", "lfs", "install", "--skip-repo"], env={"HOME": str(home), "PATH": os.environ["PATH"]}, check=True
        )
    repo.commit({".gitattributes": "*.png filter=lfs -text\n"})
    cluster.remote.git("config", "receive.unpackLimit", "1")
    machine.variables["GIT_TRACE_PACKFILE"] = str(tmp_path / "to-worker")
    machine.start().ready()
    cli.gate("true")
    run = cli.json("run", "Work", "--remote", env={"GIT_TRACE_PACKFILE": str(tmp_path / "to-coordinator")})
    assert run["notices"] == ["workers get only the pointers of Git LFS files"]
    assert size < sum(pack.stat().st_size for pack in cluster.remote.path.glob("objects/pack/*.pack")) < 2 * size
    assert (tmp_path / "to-coordinator").stat().st_size < size < (tmp_path / "to-worker").stat().st_size < 2 * size
    cli("apply")
    assert repo.read("new.png") == "drawn\n"


def test_rooms_workflows_and_the_board(cli, repo, cluster):
    script = """name=$(grep -o 'make-[a-z]*' "$PROMPT" | tail -1); echo "${PRIVATE-withheld}" >> $name
    case $name in make-item*) echo $name >> $SHARED/items; until test $(wc -l < $SHARED/items) = 2; do sleep 0.1; done;; esac"""
    machine = cluster.machine(solo=script)
    machine.variables["PRIVATE"] = "seen"
    machine.start("--slots", "2").ready()

    room = cli.json("room", "create", "make-room", "--remote")["id"]
    cli("room", "round", room, "--remote")
    assert "+seen\n+seen\n" in cli("diff", cli.json("room", "round", room, "--remote")["id"]).stdout

    nodes = [{"id": "a", "agent": "solo", "prompt": "make-a"}, {"id": "b", "agent": "solo", "prompt": "make-b", "needs": ["a"]}]  # fmt: skip
    plan = json.dumps({"goal": "Both", "final_node": "b", "nodes": nodes})
    cli("workflow", "plan", "--file", "-", "--remote", stdin=plan)
    cli("workflow", "run", "--remote")
    cli("apply")
    assert repo.read("make-a") == repo.read("make-b") == "withheld\n"

    # Neither item ends until both have begun.
    for name in ("one", "two"):
        cli("board", "add", f"make-item{name}")
    shift = cli.background("board", "run", "--loop", "--remote", "--json")
    wait_for(lambda: len(cluster.heard("items")) == 2, 60)
    assert [item["state"] for item in result_of(shift)["items"]] == ["review", "review"]
    assert cluster.refs() == []
