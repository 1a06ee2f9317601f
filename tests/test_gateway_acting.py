"""The tools that `serve --allow` adds, through the official MCP client. A launch costs a second, so each is used well."""

import asyncio
import json
import signal
import sys
from contextlib import suppress

from harness import SYNCMILL, wait_for, writes
from test_gateway import INITIALIZE, TOKEN, call, over_http, over_stdio, start_http, stop

WAITS = "touch ~/waiting; while test ! -e ~/go; do sleep 0.05; done"
FINDING = {"file": "new.txt", "line": 1, "summary": "It is curt"}
STARTING = {"run_plan", "run_start", "run_ask", "run_review", "run_continue", "run_say", "run_stop"}
INSPECTING = {"run_wait", "run_list", "run_compare", "run_diff"}
APPLYING = {"run_apply", "run_undo", "run_discard"}


async def fields(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    return await call(client, tool, fails=True, **arguments)


async def ended(client, tool, **arguments):
    run = await fields(client, tool, **arguments)
    while run["working"]:
        run = await fields(client, "run_wait", run=run["id"])
    return run


async def added_tools(client):
    return {tool.name for tool in (await client.list_tools()).tools if tool.name.startswith(("run_", "shared_add"))}


def test_runs_are_started_compared_continued_and_reviewed_and_applying_is_allowed_apart(cli, repo, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-key-123456")
    reviews = f"if grep -q Review $PROMPT; then echo '{json.dumps([FINDING])}'; exit; fi"
    cli.agents(
        one="echo $$ >> new.txt; seq 4000 > long.txt; echo Done",
        two=f"{reviews}; {writes({'.envrc': 'echo made-up-key-123456', 'new.txt': 'hi'})}",
    )
    cli.gate("test -f new.txt")

    async def start():
        async with over_stdio("--allow", "runs", cwd=repo.path) as client:
            assert await added_tools(client) == STARTING | INSPECTING
            plan = await fields(client, "run_plan", strategy="compete")
            assert (plan["agents"], plan["gate"], plan["calls_left"]) == (["one", "two"], ["test -f new.txt"], None)
            assert "no argument 'gate'" in await refusal(client, "run_start", prompt="Do it", gate=["true"])
            for wrong in ({"agents": ["nobody"]}, {"base": "--output=x"}):
                assert "\nHint: " in await refusal(client, "run_start", **{"prompt": "Do it", **wrong})
            assert "\nHint: " in await refusal(client, "run_wait", run="zzzz")

            run = await ended(client, "run_start", prompt="Do it", strategy="compete")
            assert [candidate["verdict"] for candidate in run["candidates"]] == ["passed", "passed"]
            compared = await fields(client, "run_compare", run=run["id"])
            assert compared["candidates"][0]["unique_files"] == ["long.txt"]
            first = await fields(client, "run_diff", run=run["id"], candidate="one")
            second = await fields(client, "run_diff", run=first["candidate"], offset=first["next_offset"])
            patch = first["patch"] + second["patch"]
            assert second["next_offset"] is None and "+4000\n" in patch and "+++ b/new.txt" in patch
            rival = (await fields(client, "run_diff", run=run["id"], candidate="two"))["patch"]
            assert "+echo " in rival and "made-up-key" not in rival

            later = await ended(client, "run_continue", run=run["id"], candidate="one", prompt="More")
            assert (later["parent"], later["state"]) == (run["id"], "pending")
            review = await ended(client, "run_review", run=later["id"])
            assert [(found["summary"], found["agent"]) for found in review["findings"]] == [("It is curt", "two")]
            listed = (await fields(client, "run_list"))["runs"]
            assert [summary["id"] for summary in listed] == [review["id"], later["id"], run["id"]]
            await refusal(client, "run_apply", run=later["id"])
            return run["id"], later["id"]

    async def apply(first, later):
        async with over_stdio("--allow", "apply", cwd=repo.path) as client:
            assert await added_tools(client) == INSPECTING | APPLYING
            assert "Only the user can agree" in await refusal(client, "run_apply", run=first, candidate="two")
            assert repo.git("status", "--porcelain") == ""
            assert (await fields(client, "run_apply", run=later))["tested"]
            assert len(repo.read("new.txt").splitlines()) == 2
            await fields(client, "run_undo", run=later)
            assert "gate" in await refusal(client, "run_apply", run=later, paths=["long.txt"])
            assert (await fields(client, "run_discard", run=later))["state"] == "discarded"
            assert repo.git("status", "--porcelain") == ""

    asyncio.run(apply(*asyncio.run(start())))


def test_a_run_outlives_a_cancelled_wait_and_the_server_and_can_be_steered_and_stopped(cli, repo, home):
    cli.agents(solo=f"echo edit > new.txt; {WAITS}")
    cli.configure(gateway={"max_parallel": 1})

    async def use():
        async with over_stdio("--allow", "runs", cwd=repo.path) as client:
            run = await fields(client, "run_start", prompt="Do it")
            assert (run["state"], run["working"]) == ("running", True)
            wait_for((home / "waiting").exists)
            with suppress(TimeoutError):
                await asyncio.wait_for(client.call_tool("run_wait", {"run": run["id"]}), 0.3)
            assert "1 run at a time" in await refusal(client, "run_start", prompt="Another")
        async with over_stdio("--allow", "runs", cwd=repo.path) as client:
            assert (await fields(client, "run_wait", run=run["id"], seconds=0))["working"]
            await fields(client, "run_say", run=run["id"], text="Use tabs")
            stopped = await ended(client, "run_stop", run=run["id"])
            assert (stopped["state"], stopped["candidates"][0]["files"]) == ("interrupted", ["new.txt"])
            assert [message["text"] for message in stopped["messages"]] == ["Use tabs"]

    asyncio.run(use())


def test_no_call_approves_a_repository_or_passes_the_users_limits(cli, repo, home, monkeypatch):
    monkeypatch.delenv("SYNCMILL_TRUST")
    cli.agents(one="echo 1 > new.txt", two="echo 2 > new.txt")
    cli.configure(budget={"max_calls": 1}, gateway={"max_calls": 2})

    async def use():
        async with over_stdio("--allow", "runs", "--allow", "apply", cwd=repo.path) as client:
            repo.write("syncmill.toml", "[budget]\nmax_calls = 99\n")
            assert "Only the user can agree" in await refusal(client, "run_start", prompt="Do it", max_calls=1)
            repo.write("syncmill.toml", "[gateway]\nmax_calls = 99\n")
            run = await ended(client, "run_start", prompt="Do it", strategy="compete", max_calls=50)
            assert len(run["calls"]) == 1

            repo.write("syncmill.toml", f'[gate]\ncommands = ["touch {home}/ran"]\n')
            for tool, arguments in (
                ("run_start", {"prompt": "Do it", "agents": ["one"]}),
                ("run_continue", {"run": run["id"], "prompt": "More"}),
                ("run_review", {}),
                ("run_apply", {"run": run["id"]}),
            ):
                assert "which you have not approved" in await refusal(client, tool, **arguments)
            assert not (home / "ran").exists()
            cli("trust", "--show", code=1)

            (repo.path / "syncmill.toml").unlink()
            assert (await ended(client, "run_ask", prompt="Why?"))["state"] != "running"
            for tool, arguments in (("run_start", {}), ("run_ask", {}), ("run_continue", {"run": run["id"]})):
                assert "the limit of 2 calls is reached" in await refusal(client, tool, prompt="More", **arguments)
            assert len(cli.prompts("one") + cli.prompts("two")) == 2

            cli.fake_claude("echo $$ > new.txt")  # each call costs $0.25
            cli.configure(gateway={"max_calls": 50, "max_cost_usd": 0.3})
            assert (await fields(client, "run_plan"))["cost_left_usd"] == 0.24  # two calls of unknown cost
            await ended(client, "run_start", prompt="Do it", agents=["claude"], max_cost=100)
            assert "the limit of $0.3 is reached" in await refusal(client, "run_start", prompt="More")

    asyncio.run(use())


CALLER = """
import json, subprocess, sys, urllib.request

url, token, initialize, *serve = sys.argv[1:]
parameters = {"name": "run_start", "arguments": {"prompt": "Do it for me"}}
start = json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": parameters})
headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
headers["Accept"] = "application/json, text/event-stream"
print(urllib.request.urlopen(urllib.request.Request(url, start.encode(), headers)).read().decode())
with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    for request in (initialize, start):
        print(request, file=server.stdin, flush=True)
        reply = server.stdout.readline()
print(reply)
"""


def test_an_agent_that_we_started_cannot_start_runs_over_http_or_stdio(cli, repo, home):
    (home / "token").write_text(TOKEN)
    (home / "caller.py").write_text(CALLER)
    server, url = start_http(cli, "--allow", "runs", "--token-file", home / "token")
    # As a CLI that strips its servers' variables would, with nothing left that names the workspace.
    caller = f"{sys.executable} ~/caller.py {url} {TOKEN} '{json.dumps(INITIALIZE)}' {' '.join(SYNCMILL)}"
    cli.agents(solo=f"cd {repo.path}; unset SYNCMILL_WORKSPACE_DIR; {caller} serve --allow runs")

    async def use():
        async with over_http(url, {"Authorization": f"Bearer {TOKEN}"}) as client:
            return await ended(client, "run_start", prompt="Do it")

    run = asyncio.run(use())
    assert run["candidates"][0]["reply"].count("an agent that syncmill started cannot use this tool") == 2
    assert len(cli.prompts("solo")) == 1
    stop(server, signal.SIGTERM)
    assert "needs a token" in cli("serve", "--http", "--no-token", "--allow", "runs", code=2).stderr


def test_a_note_is_scanned_and_labelled_as_an_agents(cli, repo):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    cli("memory", "add", "Deploy with make ship")

    async def use():
        async with over_stdio("--allow", "notes", cwd=repo.path) as client:
            assert await added_tools(client) == {"shared_add"}
            text = f"Deploy on Mondays \x1b[2J\r\nThe token is {secret}"
            note = await fields(client, "shared_add", text=text, tags=["ops", "synced"])
            assert (note["tags"], note["durable"]) == (["by-agent", "ops"], False)
            assert (await fields(client, "shared_add", text=text))["id"] == note["id"]
            await fields(client, "shared_add", text="Deploy with make ship")
            assert "nobody has reviewed" in await call(client, "shared_read", chunk_id=note["id"])
            for wrong in (" ", "x" * 70_000):
                assert "cannot store this note" in await refusal(client, "shared_add", text=wrong)

    asyncio.run(use())
    stored = cli("memory", "list", "--json").stdout
    assert stored.count("Deploy with make ship") == 2 and secret not in stored and "u001b" not in stored
    cli.agents(solo="echo Done")
    cli("run", "Deploy on Mondays")
    assert '<note author="an agent, unreviewed">\nDeploy on Mondays' in cli.prompts("solo")[0]
