"""Workflows. A node's prompt is the shell command that does it."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import contents, is_running, wait_for

AGENT = """
if grep -q 'Plan it as a workflow' "$PROMPT"; then touch sneaked; cat ~/answer; test ! -e ~/next || mv ~/next ~/answer
elif grep -q 'Fix the cause' "$PROMPT"; then sh -e ~/repair
else tail -n 1 "$PROMPT" | sh -e; fi
"""
WAITS = "echo partial > x; echo thinking; echo $$ > ~/t; mv ~/t ~/pid; while test ! -e ~/go; do sleep 0.05; done"


def node(name, prompt="true", *needs, **more):
    return {"id": name, "agent": "solo", "prompt": prompt, "needs": list(needs), **more}


def plan(*nodes, **more):
    return {"schema_version": 1, "goal": "Build it", "nodes": list(nodes), "final_node": nodes[-1]["id"], **more}


def store(cli, *nodes):
    return cli.json("workflow", "plan", "--file", "-", stdin=json.dumps(plan(*nodes)))["id"]


def states(cli):
    status = cli.json("workflow", "status")
    return status["state"], [each["state"] for each in status["nodes"]]


def steps(run):
    return [call["step"].removeprefix("node/") for call in run["calls"]]


@pytest.fixture(autouse=True)
def solo(cli, home):
    cli.agents(solo=AGENT)
    (home / "repair").touch()


def test_nodes_get_code_and_replies_and_the_checkout_may_change(cli, repo):
    cli.gate("ls all")
    name = store(
        cli,
        node("a", "echo once >> b.txt; echo said-$((6 * 7))"),
        node("b", "cp b.txt from-b; echo b-$((1 + 1))", "a"),
        node("c", "cp scratch from-c", "a"),
        node("last", "cat from-b from-c > all", "b", "c"),
    )
    assert cli("workflow", "show", name[:3], "--no-prompts").stdout == (
        f"Workflow {name}: planned\nGoal: Build it\n\n"
        "●    a     solo\n├─●  b     solo; needs a\n● │  c     solo; needs a\n●─╯  last  solo; needs b, c; final\n\n"
        f"Nothing has run yet. Next: syncmill workflow run {name}\n"
    )
    assert cli.prompts("solo") == []
    repo.write("scratch", "new\n")
    run = cli.json("workflow", "run", name)
    assert [each["verdict"] for each in run["candidates"]] == ["unchecked"] * 3 + ["passed"]
    _, second, _, last = cli.prompts("solo")
    assert "said-42" in second and "b-2" in last and "said-42" not in last
    repo.replace("a.txt", "line 3", "mine")
    cli("apply", run["id"])
    assert (repo.read("all"), repo.read("b.txt")) == ("b\nonce\nnew\n", "b\nonce\n") and "mine" in repo.read("a.txt")
    assert cli.error("workflow", "run", name) == f"workflow {name} is completed"


def test_a_conflict_goes_to_the_node_that_joins_and_no_further(cli):
    resolve = "grep -q '>>>>>>> b' b.txt; if test -e ~/able; then echo both > b.txt; fi"
    sides = [node(name, f"echo from-{name} > b.txt; printf '\\0{name}' > binary") for name in "ab"]
    store(cli, *sides, node("join", resolve, "a", "b"), node("last", "true", "join"))
    assert "markers remain in b.txt" in cli.json("workflow", "run", code=1)["reason"]
    assert "conflict in these files" in cli.prompts("solo")[2]
    (cli.home / "able").touch()
    cli("workflow", "resume")
    assert "conflict in these files" not in cli.prompts("solo")[-1] and "+both" in cli("diff").stdout


def test_resume_retries_the_failed_node_and_reuses_the_rest(cli, home):
    flaky = "test -e ~/better || { touch begun; echo 'Rate limit reached' >&2; exit 1; }; touch b"
    name = store(cli, node("a", "touch a"), node("b", flaky), node("last", "ls a b", "a", "b"))
    assert cli.error("workflow", "resume") == f"workflow {name} is planned"
    assert cli("workflow", "run", code=1).stdout.endswith(f"syncmill workflow resume {name}\n")
    assert states(cli) == ("failed", ["completed", "failed", "skipped"])
    assert "Node b failed: Rate limit reached" in cli("workflow", "status").stdout
    (section,) = cli.json("workflow", "logs", "--node", "a")
    assert section["title"].endswith("node/a: completed")
    cli("runs", "prune", "--keep", "0")
    (home / "better").touch()
    run = cli.json("workflow", "resume")
    assert sorted(steps(run)) == ["a", "b", "b", "last"] and run["candidates"][-1]["files"] == ["a", "b", "begun"]


def test_attempts_and_repairs_stay_within_the_calls_of_all_resumes(cli):
    cli.gate("ls done")
    cli.configure(workflow={"max_agent_calls": 3})
    name = store(cli, node("only", "echo x >> tries; test $(wc -l < tries) -lt 3 || touch done", max_attempts=2))
    assert steps(cli.json("workflow", "run", code=1)) == ["only", "only/repair", "only"]
    assert "ls done" in cli.prompts("solo")[-1]
    assert cli.error("workflow", "resume") == f"workflow {name} has made 3 calls and needs 1 more"
    cli.configure(workflow={"max_agent_calls": 4})
    assert cli.json("workflow", "resume")["state"] == "pending"


def test_a_resume_counts_the_earlier_calls_against_the_budget(cli, home):
    cli.configure(budget={"max_calls": 2})
    store(cli, node("a", "touch a"), node("last", "test -e ~/go", "a"))
    assert steps(cli.json("workflow", "run", code=1)) == ["a", "last"]
    (home / "go").touch()
    run = cli.json("workflow", "resume", code=1)
    assert steps(run) == ["a", "last"]
    assert "the limit of 2 calls is reached, so no more are made" in run["notices"]
    cli.configure(budget={"max_calls": 3})
    assert steps(cli.json("workflow", "resume")) == ["a", "last", "last"]


@pytest.mark.parametrize(
    ("key", "most", "script", "calls"),
    [
        ("max_changed_files", 1, "touch x y", 1),
        ("max_patch_bytes", 200, "seq 200 > x", 1),
        ("max_output_bytes", 200, "seq 200", 1),
        ("max_prompt_bytes", 600, "seq 200", 1),
        ("deadline_seconds", 0.5, "sleep 600", None),
    ],
)
def test_a_bound_ends_the_run(cli, key, most, script, calls):
    cli.configure(workflow={key: most})
    store(cli, node("a", script), node("last", "true", "a"))
    run = cli.json("workflow", "run", code=1)
    assert f"`workflow.{key}` ({most})" in run["reason"] and calls in (None, len(run["calls"]))
    assert key in cli("workflow", "status").stdout


def test_nodes_run_at_once_up_to_the_limit(cli):
    meet = "touch ~/{0}; while test ! -e ~/{1}; do sleep 0.05; done; touch ~/ended"
    cli.configure(workflow={"max_parallel": 2})
    waiting = node("c", "test -e ~/ended")
    store(cli, node("a", meet.format("a", "b")), node("b", meet.format("b", "a")), waiting, node("z", "true", *"abc"))
    run = cli.json("workflow", "run")
    assert run["state"] == "no_changes" and len(cli.workspaces()) == 2


def test_agents_get_only_the_allowed_variables(cli):
    cli.fake_claude("true")
    cli.configure(claude={"workflow_env_allowlist": ["WANTED"]})
    store(cli, node("a", "env"), node("last", "Review", "a", agent="claude"))
    given = dict.fromkeys(["WANTED", "DATABASE_URL", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "x")
    run = cli.json("workflow", "run", env=given)
    assert given.keys() & set(cli.claude_calls()[0]["variables"]) == {"WANTED", "ANTHROPIC_API_KEY"}
    assert not any(name in run["candidates"][0]["reply"] for name in given)
    cli.configure(claude={"workflow_env_allowlist": ["AWS_*"]})
    assert "workflow_env_allowlist[0]" in cli.error("workflow", "list")


def test_the_planner_gets_one_retry_and_nothing_runs(cli, repo, home):
    cli.gate("touch ../gated")
    before, good = contents(repo.path), plan(node("a", "touch a"), goal="Something else")
    (home / "answer").write_text(json.dumps(plan(node("a", "true", "b"), node("b", "true", "a", agent="nobody"))))
    (home / "next").write_text(f"Here it is:\n```json\n{json.dumps(good)}\n```")
    workflow = cli.json("run", "millflow: Build it")
    assert (workflow["state"], workflow["goal"], workflow["calls"]) == ("planned", "Build it", 2)
    assert "cycle: a -> b -> a" in cli.prompts("solo")[1] and "unknown agent 'nobody'" in cli.prompts("solo")[1]
    assert contents(repo.path) == before and not list(cli.state.rglob("gated"))
    assert cli.json("workflow", "run")["candidates"][0]["files"] == ["a"]
    (home / "answer").write_text("I would rather not.")
    assert cli.error("workflow", "plan", "More") == "solo gave no valid plan: the reply has no JSON object with `nodes`"
    assert len(cli.prompts("solo")) == 5 and len(cli.json("workflow", "list")) == 1
    assert cli.error("run", "millflow:") == "the goal is empty"


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (plan(node("a", "x", "a")), "it has a cycle: a -> a"),
        (plan(node("a", agent="sollo")), "node a has the unknown agent 'sollo' (the nearest is solo)"),
        (plan(node("a", agent="codex")), "codex is not installed"),
        (
            plan(node("a", "x", "b"), final_node="z"),
            "node a needs 'b', which is no node; the final node 'z' is no node",
        ),
        (plan(node("a"), node("a")), "2 nodes have the id a"),
        (plan(node("a"), node("b")), "nothing leads from a to the final node b"),
        (plan(node("a"), node("b", "x", "a"), final_node="a"), "the final node a is needed by b"),
        (
            plan(node("n0"), *(node(f"n{n + 1}", "x", f"n{n}") for n in range(32))),
            "max_depth` (6); it can take 33 calls",
        ),
        (plan(node("a", " ", max_attempts=3)), "empty prompt; node a has 3 attempts, over"),
        (plan(node("a", need=["b"])), "unknown field `need` at `nodes[0]`"),
        (plan(node("a", "\ud800")), "surrogate"),
        ('{"goal": "a", "goal": "b"}', "the key 'goal' twice"),
        ('{\n"goal" "a"}', "it is not JSON: line 2"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(cli, written, cause):
    text = written if isinstance(written, str) else json.dumps(written)
    assert cause in cli.error("workflow", "plan", "--file", "-", stdin=text)


def test_a_plan_can_be_edited_and_only_the_stored_one_runs(cli, home):
    store(cli, node("a", "touch first"))
    edited = cli("workflow", "show", "--plan").stdout.replace('first",', 'second", // changed\r').replace("1\n", "1,\n")
    (home / "plan.json").write_text(f"```json\n{edited}```\n", "utf-8-sig")
    name = cli.json("workflow", "plan", "--file", home / "plan.json")["id"]
    (home / "plan.json").write_text(edited.replace("second", "third"))
    cli.configure(teams={"other": {"agents": ["codex"]}})
    assert cli.error("workflow", "run", "--team", "other") == "the team other lacks the plan's solo"
    lowered = {"SYNCMILL_WORKFLOW__MAX_PROMPT_BYTES": "5"}
    assert "does not fit the settings" in cli.error("workflow", "run", env=lowered)
    assert cli.json("workflow", "run", name)["candidates"][0]["files"] == ["second"]


@pytest.mark.parametrize("where", ["node", "gate"])
def test_a_kill_loses_no_finished_node_and_a_live_owner_is_left_alone(cli, home, where):
    (home / "gate").write_text(f"test -e last || exit 0; {WAITS}")
    cli.gate(f"sh {home}/gate" if where == "gate" else "true")
    name = store(cli, node("a", "touch a"), node("last", f"touch last; {WAITS if where == 'node' else 'true'}", "a"))
    owner = cli.background("workflow", "run")
    wait_for((home / "pid").exists)
    assert cli.error("workflow", "resume") == cli.error("workflow", "run") == f"workflow {name} is running"
    assert states(cli) == ("running", ["completed", "running"])
    owner.kill()
    assert cli.json("workflow", "status", "--watch")["state"] == "recovery_required"
    assert states(cli)[1] == ["completed", "interrupted"]
    (home / "go").touch()
    run = cli.json("workflow", "resume")
    assert run["state"] == "pending" and steps(run) == ["a", "last", *["last"] * (where == "node")]


def test_the_time_before_a_resume_is_not_the_runs(cli, home):
    store(cli, node("last", WAITS))
    for verb in ("run", "resume"):
        owner = cli.background("workflow", verb)
        wait_for((home / "pid").exists)
        (home / "pid").unlink()
        owner.kill()
        cli.json("workflow", "status", "--watch")
        assert cli.json("runs", "show")["seconds"] < 1000
        with closing(sqlite3.connect(cli.state / "state.db", isolation_level=None)) as database:
            database.execute("UPDATE events SET time = time - 5000")
            database.execute("UPDATE runs SET record = json_set(record, '$.created', 0)")


def test_two_starts_at_once_make_one_run(cli):
    store(cli, node("a", "touch a"))
    starts = [cli.background("workflow", "run") for _ in range(2)]
    assert sorted(start.wait() for start in starts) == [0, 1]
    assert len(cli.prompts("solo")) == len(cli.json("runs", "list")) == 1


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_a_detached_workflow_is_followed_and_cancelled(cli, home, flags):
    name = store(cli, node("a", "echo other"), node("last", WAITS, "a"))
    job = cli.json("workflow", "run", "--detach")
    try:
        wait_for((home / "pid").exists)
        following = cli.background("workflow", "logs", job["id"], "--follow", "--node", "last")
        assert following.stdout.readline() == f"[{job['id']}-2 solo] thinking\n"
        if flags:
            os.kill(job["pid"], signal.SIGSTOP)
        assert cli.json("workflow", "cancel", *flags)["state"] == "cancelled"
        assert not is_running((home / "pid").read_text().strip())
    finally:
        (home / "go").touch()
    assert following.stdout.read() == f"Workflow {name}: cancelled\n"
    assert "+partial" in cli("diff", f"{job['id']}-2").stdout
    assert cli.error("workflow", "resume") == f"workflow {name} is cancelled"


def test_prune_spares_plans_and_pending_results(cli):
    pending = store(cli, node("a", "touch a"))
    run = cli.json("workflow", "run")
    failed = store(cli, node("a", "seq 5; false"))
    cli("workflow", "run", code=1)
    assert cli.json("workflow", "logs", "--tail", "2")[0]["text"] == "5\nexit 1: 5"
    planned = store(cli, node("a"))
    assert (
        cli("workflow", "prune", "--retention-days", "0", "--dry-run").stdout == f"Would prune 1 workflow: {failed}.\n"
    )
    assert [each["id"] for each in cli.json("workflow", "prune", "--keep", "0")] == [failed]
    assert [each["id"] for each in cli.json("workflow", "list")] == [planned, pending]
    assert [each["id"] for each in cli.json("runs", "list")] == [run["id"]]


def test_a_line_that_two_nodes_add_survives_one_sides_removal(cli):
    adds = "sed -i '1i import os' a.txt"
    nodes = (node("a", adds), node("b", adds), node("r", "sed -i 1d a.txt", "a"), node("last", "touch z", "r", "b"))
    store(cli, *nodes)
    cli("workflow", "run")
    assert "+import os" in cli("diff").stdout


def test_undoing_a_part_leaves_it_resumable_and_the_latest(cli, home):
    store(cli, node("a", "touch a"), node("last", "test -e ~/go; touch last", "a"))
    run = cli.json("workflow", "run", code=1)["id"]
    cli("apply", f"{run}-1")
    cli("undo")
    assert states(cli)[0] == "failed"
    cli("run", "touch other")
    (home / "go").touch()
    cli("workflow", "resume")
    assert cli.json("runs", "show")["id"] == run


def test_a_gate_that_could_not_start_can_be_corrected(cli):
    cli.gate("nosuchtool")
    name = store(cli, node("last", "touch last"))
    assert "cannot start" in cli.error("workflow", "run")
    cli.gate("true")
    assert cli.json("workflow", "run")["state"] == "pending"
    assert cli("logs", name, "--follow").stdout.endswith("is pending.\n")


def test_a_repair_after_a_resume_is_told_the_task(cli, home):
    (home / "gate").write_text(f"test -e last || exit 0; {WAITS}; exit 1")
    cli.gate(f"sh {home}/gate")
    name = store(cli, node("last", "touch last"))
    cli.background("workflow", "run")
    wait_for((home / "pid").exists)
    cli("stop", name, "--force")
    (home / "go").touch()
    cli("workflow", "resume", code=1)
    assert all(words in cli.prompts("solo")[-1] for words in ("Build it", "touch last", "Fix the cause"))
