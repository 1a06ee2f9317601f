"""Remote runs that go well. The coordinator has no agent, and not the gate's program either."""

import json
import os
import subprocess
import venv
from pathlib import Path

from cluster.rig import result_of
from harness import Repo, contents, wait_for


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
    long_line = "printf '%0108d%s' 0 $MY_API_KEY"  # a check's summary ends in the middle of the key
    install(
        machine,
        "check-it",
        f"cat .env; test -e built && ! test -e broken || echo gate-complaint; {long_line}; ! test -e broken",
    )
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
    for text in (b"coordinator-secret", b"worker-secret", b"the-workers", b"deleted-long-ago", b"Test User"):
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


def test_a_sparse_partial_clone_is_sent_whole_with_its_submodule(cli, repo, cluster, tmp_path):
    library, clone = Repo.create(tmp_path / "library"), Repo(tmp_path / "clone")
    library.commit({"x.txt": "x\n"})
    repo.git("submodule", "add", "-q", library.path, "lib")
    repo.commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", "--sparse", "--recurse-submodules", repo.path.as_uri(), clone.path)
    cluster.workers(1, solo="cat src/c.txt >> lib/x.txt")
    cli("run", "Work", "--remote", cwd=clone.path)
    cli("apply", cwd=clone.path)
    assert clone.read("lib/x.txt") == "x\nc\n"


def test_the_gate_gets_the_jobs_files_whatever_the_worker_has_installed(cli, repo, cluster):
    """The agent breaks both checks, which would pass in the coordinator's checkout and in the owner's clone."""
    repo.commit({"src/shop.py": "", "check.sh": "test ! -e $(dirname $0)/broken\n", ".gitattributes": "b.txt filter=x"})
    repo.sh("printf 'dos\\r\\n' > dos.txt; echo '#!/bin/sh' > tool; chmod +x tool; ln -s b.txt link")
    machine = cluster.machine(solo="touch broken; echo 1/0 > src/shop.py; cp dos.txt new.txt; cp -P tool link src")
    (machine.home / ".gitconfig").write_text('[core]\nautocrlf = true\n[filter "x"]\nsmudge = tr b c\n')
    clone, environment = machine.home / "another name", machine.home / "venv"
    repo.commit({"pyproject.toml": '[project]\nname = "shop"\n'})
    repo.git("clone", "-q", ".", clone)
    venv.create(environment, symlinks=True)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{clone}/src\n")
    (packages / "shop-1.dist-info").mkdir()
    origin = {"url": clone.as_uri(), "dir_info": {"editable": True}}
    (packages / "shop-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    machine.variables["PATH"] = f"{environment}/bin:{os.environ['PATH']}"
    machine.start().ready()

    cli.gate("python -c 'import shop'", f"sh {repo.path}/check.sh", "grep -qx b link", "./tool", repairs=0)
    run = cli.json("run", "Work", "--remote", code=1)
    assert [check["passed"] for check in run["baseline"]] == [True] * 4, run["reason"]
    assert [check["passed"] for check in run["candidates"][0]["checks"]] == [False, False, True, True]
    patch = cli("diff", run["candidates"][0]["id"], text=False).stdout
    assert b"+dos\r\n" in patch and b"new file mode 100755" in patch and b"new file mode 120000" in patch


def test_what_a_candidates_setup_made_helps_no_later_gate(cli, repo, cluster):
    repo.commit({"setup.sh": "touch built\n", ".gitignore": "built\nplanted\n"})
    cluster.workers(1, solo="echo touch planted >> setup.sh; rm -rf ~/state/workspaces/worker/gate")
    cli.configure(workspace={"setup": ["sh setup.sh"]})
    cli.gate("test -e built", "test -e planted", repairs=0)
    [candidate] = cli.json("run", "Work", "--remote")["candidates"]
    assert [check["passed"] for check in candidate["checks"]] == [True, True]
    assert [check["passed"] for check in cli.json("run", "Again", "--remote")["baseline"]] == [True, False]


def test_the_preflight_the_users_own_tests_and_the_test_matrix_decide_as_they_do_here(cli, repo, cluster):
    repo.commit(
        {"tests/test_old.sh": "test -e b.txt\n", "run-tests": "for each in tests/*; do sh $each || exit 1; done"}
    )
    scripts = {
        "cheat": "rm b.txt; echo true > tests/test_old.sh",
        "half": "touch one",
        "whole": "touch one two; echo 'test -e two' > tests/test_new.sh",
    }
    cluster.workers(1, **scripts)
    cli.agents(**scripts)
    cli.gate("sh run-tests", repairs=0)

    def outcome(*options):
        run = cli.json("run", "Work", "-s", "compete", *options)
        found = [[each["verdict"] for each in run["candidates"]], run["evidence"], run["winner"]]
        return json.loads(json.dumps(found).replace(run["id"], "run"))

    strict = {"enabled": True, "mode": "strict", "candidate_tools": ["repo::edit"]}
    cli.configure(integration={"toolgraph": strict})
    assert "so no agent was called" in cli.error("run", "Work", "--remote")
    assert not [*cluster.remote.path.glob("objects/??")]
    cli.configure(integration={"toolgraph": {}})

    verdicts, _, winner = there = outcome("--remote")
    assert (verdicts, winner) == (["edits_tests", "passed", "passed"], "run-3") and there == outcome()


def test_a_workers_gate_is_judged_test_by_test(cli, repo, cluster):
    tests = "import os, unittest\nclass T(unittest.TestCase):\n"
    for name in ("one", "two"):
        tests += f"    def test_{name}(self):\n        assert os.path.exists('{name}.py')\n"
    repo.commit({"test_files.py": tests})
    cluster.workers(1, solo="echo 'x = 1' > one.py")
    cli.gate("python3 -S -m unittest")

    run = cli.json("run", "Add one.py", "--remote")
    [candidate] = run["candidates"]
    assert (run["winner"], candidate["verdict"]) == (candidate["id"], "no_worse")
    assert "no_worse (fixes 1, breaks 0, 1 failed before)" in cli("runs", "show").stdout
    [check] = candidate["checks"]
    report = json.loads(Path(check["report"]).read_text())
    assert [test["outcome"] for test in report["tests"]] == ["passed", "failed"]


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
