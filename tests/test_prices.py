"""Estimates of what a call cost."""

import json
from datetime import UTC, datetime

import pytest

from syncmill.agents.driver import Reply
from syncmill.agents.prices import priced_usage
from syncmill.config.prices import Price
from syncmill.config.schema import AgentSettings
from syncmill.model import ModelRequest, Usage

DAY = datetime(2026, 12, 1, tzinfo=UTC).timestamp()
# On that day, gpt-5.5 charged $5 for a million tokens of input, $0.50 if cached, and $30 for output.
SMALL = ModelRequest("gpt-5.5", input=100_000, cached=80_000, output=1000)
LARGE = ModelRequest("gpt-5.5", input=1_000_000, cached=800_000, output=10_000)
SUM = Usage(1_000_000, 800_000, 10_000)
MINE = {"mine": Price(input=2, output=10, cached=0.5, cache_written=4)}


@pytest.mark.parametrize(
    ("reply", "settings", "cost"),
    [
        (Reply(usage=SUM, requests=[SMALL] * 10), {}, 1.70),
        (Reply(usage=SUM, requests=[LARGE]), {}, 3.25),  # one request so large pays the rate for a long context
        (Reply(usage=SUM, model="gpt-5.5"), {}, 1.70),
        (Reply(usage=SUM, model="gpt-5.5", requests=[SMALL]), {}, 1.70),
        (Reply(usage=SUM), {"model": "openai/gpt-5.5"}, 1.70),
        (Reply(requests=[ModelRequest("claude-sonnet-4-5", input=1000, cache_written=1000)]), {}, 0.00375),
        (Reply(requests=[ModelRequest("mine", 1000, 200, 100, 50)]), {"prices": MINE}, 0.0024),
        (Reply(usage=SUM, model="gpt-5.5"), {"prices": {"*": Price(0, 0)}}, 0),
        (Reply(usage=SUM), {}, None),
        (Reply(usage=SUM), {"model": "sonnet"}, None),
        (Reply(usage=SUM, model="unheard-of"), {"model": "gpt-5.5"}, None),
        (Reply(usage=SUM, model="deepseek-r1:7b"), {}, None),
        (Reply(usage=SUM, model="lmstudio/gpt-oss-20b"), {}, None),
        (Reply(usage=SUM, requests=[SMALL, ModelRequest("unheard-of", input=5)], model="gpt-5.5"), {}, None),
        (Reply(usage=SUM, requests=[ModelRequest("gpt-5.5", input=5, output=-(10**9))], model="gpt-5.5"), {}, None),
    ],
)
def test_a_call_is_priced_request_by_request_and_no_price_is_invented(reply, settings, cost):
    usage = priced_usage(reply, AgentSettings(**settings), DAY)
    assert (usage.cost_usd, usage.estimated) == (cost, cost is not None)


def test_a_cost_that_the_cli_states_is_kept():
    stated = Usage(100, 0, 10, cost_usd=9.0)
    assert priced_usage(Reply(usage=stated, model="mine"), AgentSettings(prices=MINE), DAY) == stated


def script_codex(cli, home):
    """Install a `codex` that has only `exec`, and reports a million tokens."""
    ended = json.dumps({"type": "turn.completed", "usage": {"input_tokens": 1_000_000, "output_tokens": 0}})
    program = home / "bin/codex"
    program.write_text(f"#!/bin/sh\n[ \"$2\" = --json ] || exit 2\necho more >> x\necho '{ended}'\n")
    program.chmod(0o755)
    cli.configure(codex={"model": "mine"})


def test_the_limit_counts_an_estimate_and_every_figure_marks_it(cli, repo, home, tmp_path):
    script_codex(cli, home)
    unpriced = cli.json("run", "Work", "-a", "codex", "--max-cost", "3")
    assert (unpriced["cost_usd"], unpriced["cost_estimated"]) == (None, False)
    assert any("give it `prices` in your settings" in notice for notice in unpriced["notices"])

    cli.configure(codex={"prices": {"mine": {"input": 2, "output": 10}}})
    repo.write("syncmill.toml", "[codex.prices.mine]\ninput = 0\noutput = 0\n")  # a repository has no say
    run = cli.json("run", "Work", "-s", "pipeline", *["-a", "codex"] * 3, "--max-cost", "3")
    assert [(call["cost_usd"], call["cost_estimated"]) for call in run["calls"]] == [(2, True), (2, True)]
    assert "the limit of $3 is reached, so no more calls are made" in run["notices"]
    assert "cost ~$4.00" in cli("runs", "show").stdout
    assert "~$4.00 + unknown" in cli("stats").stdout
    assert cli.json("report", "show", run["id"])["cost_estimated"] is True
    cli("compare", "--html", tmp_path / "page.html")
    assert "~$4.00" in (tmp_path / "page.html").read_text()
