"""Teams, capabilities, resting agents, difficulty and money."""

import re
import time

import pytest

from syncmill.engine.difficulty import classify


def lineup(cli, *arguments, **options):
    return cli.json("run", "--dry-run", "Work", *arguments, **options)["agents"]


def test_teams_are_saved_used_and_keep_the_files_comments(cli, repo):
    cli.agents(one="true", two="true")
    original = '# mine\n[teams.pair]\nagents = ["one"]\ngoals = ["x"]\n\n# the gate\n[gate]\nrepairs = 0  # none\n'
    repo.write("syncmill.toml", original)
    saved = cli.json("team", "save", "pair", "-a", "one", "-a", "two", "-s", "compete", "-c", "two=rust, sql")
    assert (saved["agents"], saved["goals"], saved["capabilities"]) == (["one", "two"], [], {"two": ["rust", "sql"]})
    cli("team", "save", "a.b", "-a", "two", "-g", "api")
    assert lineup(cli, "--team", "pair", "-c", "SQL") == ["two", "one"]
    assert cli.json("run", "--dry-run", "Work", "--team", "pair")["strategy"] == "compete"
    cli("team", "use", "a.b")
    assert (lineup(cli), lineup(cli, "-a", "one")) == (["two"], ["one"])
    assert [(team["name"], team["default"]) for team in cli.json("team", "list")] == [("pair", False), ("a.b", True)]
    assert cli("team", "use", "--clear").stdout == "There is no default team.\n"
    assert re.findall("# .*", repo.read("syncmill.toml")) == ["# mine", "# the gate", "# none"]
    before = repo.read("syncmill.toml")
    assert cli.error("team", "use", "par") == "unknown team 'par'"
    assert cli.error("team", "save", "x", "-a", "nobody") == "unknown agent 'nobody'"
    assert cli.error("team", "save", "x", "-a", "one", "-g", "api") == "the team a.b owns the goal 'api'"
    assert repo.read("syncmill.toml") == before


def test_capabilities_sort_and_exclude_nobody(cli):
    cli.agents(one="true", two="true", three="true")
    cli.configure(capabilities={"agents": {"two": ["Python"], "three": ["python", "refactor"]}})
    assert lineup(cli, "-c", "python") == ["two", "three", "one"]
    assert lineup(cli, "-c", "python", "-c", "refactor") == ["three", "two", "one"]


def test_a_spent_quota_rests_an_agent_until_its_reset(cli):
    cli.agents(spare="touch x")
    cli.configure(agent_priority=["claude", "spare"])
    cli.fake_claude("echo 'Usage limit reached. Try again in 3 hours.'")
    runs = [cli.json("run", f"Task {n}") for n in range(3)]
    assert [run["agents"] for run in runs] == [["claude", "spare"], ["spare"], ["spare"]]
    until = time.strftime("%Y-%m-%d %H", time.localtime(runs[0]["candidates"][0]["failure"]["resets_at"]))
    assert runs[1]["notices"][0].startswith(f"claude rests until {until}")
    assert re.search(r"claude +resting", cli("agents").stdout)
    assert cli.error("run", "Work", "-x", "spare").startswith("claude rests until")
    assert lineup(cli, "-a", "claude") == ["claude"]
    cli("agents", "--reset", "claude")
    assert lineup(cli) == ["claude", "spare"]


def test_the_breaker_counts_failures_in_a_row_and_cools_down(cli, home):
    cli.agents(flaky="test -e ~/up; touch x", spare="touch y")
    cli.configure(breaker={"enabled": True, "failure_threshold": 2})
    cli("run", "Work")
    (home / "up").touch()
    cli("run", "Work")
    (home / "up").unlink()
    cli("run", "Work")
    assert lineup(cli) == ["flaky", "spare"]
    cli("run", "Work", env={"SYNCMILL_BREAKER__COOLDOWN_SECONDS": "0.001"})
    assert lineup(cli) == ["flaky", "spare"]
    cli("run", "Work")
    assert (lineup(cli), cli.json("agents")[0]["failures"]) == (["spare"], 3)


def test_a_named_tier_sets_the_model_and_a_follow_up_keeps_it(cli):
    cli.fake_claude("echo more >> x")
    cli.configure(model_routing={"mode": "observe", "models": {"low": {"claude": "small"}}})
    assert cli.json("run", "Fix a typo")["difficulty"] == {
        "tier": "low",
        "because": "it is short and says 'typo'",
        "applied": False,
    }
    cli("run", "Work", "--difficulty", "low")
    cli.configure(model_routing={"models": {"low": {"claude": "other"}}})
    cli("continue", "And more")
    assert [re.findall(r"--model (\w+)", " ".join(call["arguments"])) for call in cli.claude_calls()] == [
        [],
        ["small"],
        ["small"],
    ]
    assert cli.error("run", "Work", "--difficulty", "high") == "no agent in the lineup has a model for high difficulty"


@pytest.mark.parametrize(
    ("prompt", "tier"),
    [
        ("Add type hints to main.py", "low"),
        ("Add a --json flag, e.g. like in cli.py", "medium"),
        ("Fix the race condition", "high"),
        ("Rename x in a.py, b.py and c/d.py", "high"),
        ("Do:\n- a\n- b\n- c\n- d\n- e", "high"),
    ],
)
def test_the_guess_at_difficulty(prompt, tier):
    assert classify(prompt).tier == tier


@pytest.mark.parametrize(
    ("strategy", "files"), [("compete", ["one"]), ("pipeline", ["one", "two"]), ("council", ["one"])]
)
def test_max_calls_stops_new_calls_and_keeps_what_exists(cli, strategy, files):
    cli.agents(one="touch one", two="touch two", three="touch three")
    cli.gate("test -e one")
    run = cli.json("run", "Work", "-s", strategy, "--max-calls", "2")
    assert (sorted(call["agent"] for call in run["calls"]), run["notices"][0]) == (
        ["one", "two"],
        "the limit of 2 calls is reached, so no more are made",
    )
    assert cli.json("apply")["files"] == files


def test_max_cost_stops_new_calls_and_an_unknown_price_is_not_zero(cli):
    cli.fake_claude("echo more >> x")
    cli.agents(free="echo more >> x")
    run = cli.json("run", "Work", "-s", "pipeline", "-a", "free", *["-a", "claude"] * 4, "--max-cost", "0.4")
    assert [each["cost_usd"] for each in run["candidates"]] == [None, 0.25, 0.25]
    assert (run["state"], run["cost_usd"], run["known_cost_usd"], run["cache_hit_rate"]) == ("pending", None, 0.5, 0.8)
    assert run["notices"][0].startswith("free reports no price")
    assert "In all: 3 calls, tokens 1.0k (80% cached), cost $0.50 + unknown" in cli("runs", "show").stdout


def test_compare_and_stats(cli):
    cli.fake_claude("touch shared mine")
    cli.agents(other="touch shared bad")
    cli.gate("test ! -e bad", repairs=0)
    for _ in range(2):
        cli("run", "Work", "-s", "compete", "-a", "other", "-a", "claude")
    compared = cli.json("compare")
    assert (compared["shared_files"], [each["unique_files"] for each in compared["candidates"]]) == (
        ["shared"],
        [["bad"], ["mine"]],
    )
    assert re.search(r"verdict +failed +passed\n(.*\n)*cost +unknown +\$0.25\n", cli("compare").stdout)
    cli("apply")
    stats = cli.json("stats")
    keys = ("agent", "runs", "pass_rate", "win_rate", "applied_rate", "cost_usd")
    assert [[each[key] for key in keys] for each in stats] == [
        ["claude", 2, 1, 1, 0.5, 0.5],
        ["other", 2, 0, 0, 0, None],
    ]
    cli("runs", "prune", "--keep", "0")
    assert cli.json("stats") == stats
    assert re.search(r"claude +2 +100% +100% +50% ", cli("stats").stdout)
