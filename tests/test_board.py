"""The board's items, decisions and imports, and what is done with the results of its runs."""

import asyncio
import json
from pathlib import Path

import pytest

from board_rig import OBEYS, Board, closes, newest_run
from harness import Repo
from test_gateway import call, over_stdio

REPORT = Path(__file__).with_name("review-candidates.json")
TOOLGRAPH_IDS = ["a1e9efe2-1155-5336-8f69-253440277c7f", "6648a750-6993-5997-9bfe-2feb343d6bda"]


@pytest.fixture
def board(cli):
    return Board(cli)


def test_a_board_belongs_to_its_project(cli, board, repo, tmp_path):
    item = cli.json("board", "add", "touch x\n\x1b[2J", "--goal", "api")["id"]
    other = Repo.create(tmp_path / "other/project").path
    assert cli.json("board", "list", cwd=other) == []
    assert cli("board", "run", cwd=other).stdout == "No item is ready.\n"
    assert cli.error("board", "run", "--id", item, cwd=other) == f"this project's board has no item '{item}'"
    assert cli("board", "list", cwd=repo.path / "src").stdout == (
        f"ITEM  STATE    CODE  GOAL  RUN  FLAGS  TASK\n{item}  planned  none  api   -    -      touch x \\x1b[2J\n"
    )


def test_a_loop_drains_a_chain_and_applying_the_last_brings_it(cli, board, repo):
    first = board.add(f"echo 1 > one; {closes(state='done', handoff='Mind the gap', outputs='one')}")
    second = board.add("cat one one > two", first)
    third = board.add("cat two one > three", second)
    cli("board", "run", "--loop")
    listed = [(item["state"], item["code"]) for item in cli.json("board", "list")]
    assert listed == [("review", "unapplied"), ("review", "unapplied"), ("done", "unapplied")]
    assert "Mind the gap\nOutputs: one" in cli.prompts("solo")[1] and not (repo.path / "one").exists()
    assert "Its code is not applied" in cli("board", "update", second, "--state", "done").stdout

    cli("apply", board[third]["run"])
    cli("runs", "prune", "--keep", 0)
    assert repo.read("three") == "1\n1\n1\n" and board.column("code", first, second, third) == ["applied"] * 3
    cli("undo")
    assert board.column("code", first, second, third) == ["unapplied"] * 3


def test_code_passes_through_an_item_that_has_none(cli, board):
    first = board.add("touch one")
    approval = board.add("Approve", first)
    last = board.add("cp one two", approval)
    assert cli.error("board", "update", approval, "--state", "done").endswith("has no clean pass: it has no result")
    assert cli.json("board", "update", approval, "--state", "done", "--evidence", "PR 12")["proof"] == "evidence"
    cli("board", "run", "--loop")
    assert board[last]["clean_pass"]


@pytest.mark.parametrize(
    ("work", "gate", "state", "reason"),
    [
        ("touch x", [], "review", "no gate checked it"),
        ("touch x; echo true > tests/test_it.sh", ["sh tests/test_it.sh"], "blocked", "weakens the tests"),
        ("true", ["true"], "review", "changed nothing"),
        ("touch x", ["test ! -e x"], "blocked", "failed `test ! -e x`"),
    ],
)
def test_an_agents_word_is_no_proof(cli, board, repo, work, gate, state, reason):
    repo.commit({"tests/test_it.sh": "test ! -e x\n"})
    cli.gate(*gate, repairs=0)
    item = board.add(f"{work}; {closes(state='done')}")
    dependent = board.add("touch y", item)
    assert f"Other items wait for {item}" in cli("board", "run", "--loop", code=int(state == "blocked")).stderr
    assert board.column("state", item, dependent) == [state, "planned"] and reason in board[item]["reason"]
    assert "has no clean pass" in cli.error("board", "update", item, "--state", "done")


def test_an_agent_can_stop_what_comes_after_it(cli, board):
    blocks = [{"state": "blocked", "blocked_reason": "No key"}, {"state": "done", "human_required": True}, {"state": 7}]
    items = [board.add(f"touch x; {closes(handoff='Ask Ann', **block)}") for block in blocks]
    dependents = [board.add("touch y", item) for item in items]
    cli("board", "run", "--loop", code=1)
    assert board.column("state", *items, *dependents) == ["blocked", "review", "review", *["planned"] * 3]
    assert board[items[0]]["reason"] == "No key" and "unreadable" in board[items[2]]["reason"]

    cli("board", "update", items[1], "--clear-human-required")
    assert [item["id"] for item in cli.json("board", "run", "--loop")["items"]] == [dependents[1]]
    cli("board", "update", items[0], "--state", "planned", "--note", "The key is in the vault")
    cli("board", "run", code=1)
    assert "The key is in the vault" in cli.prompts("solo")[-1] and "Ask Ann" in cli.prompts("solo")[-1]
    stats = cli.json("board", "stats", env={"SYNCMILL_BOARD__STALL_SECONDS": "0.001"})
    assert (stats["redone"], stats["stalled"], stats["dropped_handoffs"]) == (1, 4, 1)


def test_the_board_follows_what_is_done_to_its_runs(cli, board):
    discarded, continued = board.add("touch x"), board.add("touch draft")
    held_up, released = board.add("touch y", discarded), board.add("cp later copy", continued)
    for item in (discarded, continued):
        cli("board", "run", "--id", item)
    cli.agents(solo="touch later")
    cli("continue", board[continued]["run"], "Go on")
    cli.agents(solo=OBEYS)
    cli("discard", board[discarded]["run"])
    assert [item["id"] for item in cli.json("board", "run", "--loop")["items"]] == [released]
    assert board[discarded]["code"] == "discarded" and board[held_up]["waits_for"] == [discarded]


def test_a_goal_picks_its_team_and_its_decisions(cli, board):
    cli.agents(solo=OBEYS, expert=OBEYS)
    cli.configure(teams={"backend": {"agents": ["expert"], "goals": ["api"]}})
    long = "Use REST. " * 2000 + "Really."
    cli("board", "decide", "No new dependencies")
    old = cli.json("board", "decide", "Use SOAP", "--scope", "api")["id"]
    cli("board", "decide", long, "--supersedes", old)
    assert [each["text"] for each in cli.json("board", "decisions", "--goal", "ui")] == ["No new dependencies"]
    board.add("touch x", goal="ui")
    board.add("touch y", goal="api")
    cli("board", "run", "--loop", "--goal", "api")
    assert cli.prompts("solo") == []
    cli("board", "run")
    (expert,), (solo,) = cli.prompts("expert"), cli.prompts("solo")
    assert long in expert and "SOAP" not in expert and "REST" not in solo
    assert "No new dependencies" in expert and "No new dependencies" in solo


def test_bad_input_is_refused_before_anything_runs(cli, board):
    first = board.add("touch x")
    second = board.add("touch y", first)
    before = board[first], board[second]
    for arguments, cause in {
        ("add", "Work", "--depends-on", "zzzzz"): "this project's board has no item 'zzzzz'",
        ("add", " "): "the task is empty",
        ("add", "caf\udce9"): "the task is not UTF-8 text",
        ("update", first, "--depends-on", second): f"that makes a cycle: {first} needs {second} needs {first}",
        ("run", "--loop", "--parallel", 2, "-a", "nobody", "--detach"): "unknown agent 'nobody'",
        ("run", "--id", second): f"item {second} waits for {first} (planned)",
        ("decide", "Rule", "--supersedes", "zz"): "'zz' names no single standing decision",
    }.items():
        assert cli.error("board", *arguments) == cause
    no_sandbox = {"SYNCMILL_SANDBOX__MODE": "require", "SYNCMILL_SANDBOX_BACKEND": "bubblewrap"}
    assert "is `require`, and" in cli.error("board", "run", env=no_sandbox)
    cli("board", "update", first, "--state", "running", code=2)
    assert (board[first], board[second]) == before and cli.prompts("solo") == []


def test_an_import_is_whole_and_happens_once(cli, board, tmp_path):
    report, file = json.loads(REPORT.read_text()), tmp_path / "report.json"
    file.write_text(json.dumps(report | {"candidates": [*report["candidates"], {"run_id": "r"}]}))
    assert "$.candidates[2]" in cli.error("board", "import-review-candidates", file)
    assert cli.json("board", "import-review-candidates", REPORT) == {"imported": TOOLGRAPH_IDS, "existing": []}
    assert cli.error("board", "run", "--id", "a1e9") == f"item {TOOLGRAPH_IDS[0]} needs a person"
    cli("board", "update", "6648", "--state", "done", "--sign-off")
    file.write_text(json.dumps(report | {"new": 1}, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert cli.json("board", "import-review-candidates", file) == {"imported": [], "existing": TOOLGRAPH_IDS}
    assert cli.json("board", "run", "--loop")["items"] == []
    assert board.column("state", *TOOLGRAPH_IDS) == ["planned", "done"]


def test_compact_keeps_totals_and_what_is_applied(cli, board):
    first = board.add(f"touch x; {closes(state='done')}")
    second = board.add(f"touch y; {closes(state='done')}", first)
    cli("board", "run", "--loop")
    cli("apply", newest_run(cli))
    before = cli.json("board", "stats")
    assert cli.json("board", "compact") == {"trimmed": 0, "released_runs": 0}
    assert cli.json("board", "compact", "--older-than", 0) == {"trimmed": 4, "released_runs": 2}
    assert cli.json("runs", "prune", "--keep", 0) == [] and board[first]["code"] == "applied"
    cli("discard", board[first]["run"])
    assert len(cli.json("runs", "prune", "--keep", 0)) == 2
    assert board.column("code", first, second) == ["applied"] * 2 and cli.json("board", "stats") == before


def test_lists_come_in_pages_here_and_through_the_gateway(cli, board, tmp_path):
    with board.project.database.transaction():
        names = [board.add(f"Task {number}\nstate: done", goal=f"g{number % 2}") for number in range(205)][::-1]
    page = cli("board", "list", "--json")
    assert [item["id"] for item in json.loads(page.stdout)] == names[:50] and "--offset 50" in page.stderr
    assert [item["id"] for item in cli.json("board", "list", "--goal", "g0", "--offset", 2, "--all")] == names[4::2]

    async def read():
        async with over_stdio(cwd=cli.directory) as client:
            assert (await call(client, "board_list", limit=999)).count("| planned |") == 200
            reply = await call(client, "board_list", goal="g1", limit=1)
            assert reply.endswith(
                f"{names[1]} | planned | none | g1 | - | - | Task 203 state: done\nOlder items are left out."
            )
            assert "\ntask: Task 204\n    state: done\n" in await call(client, "board_get", item_id=names[0])
            assert "planned: 205" in await call(client, "board_stats")
            assert "no state 'open'" in await call(client, "board_list", state="open", fails=True)

    asyncio.run(read())


def test_an_item_gets_every_ancestors_code_after_an_undo(cli, board):
    first = board.add("touch one")
    second = board.add("touch two", first)
    third = board.add("cat one two > three", second)
    cli("board", "run")
    cli("apply", newest_run(cli))
    cli("board", "run")
    cli("undo", board[first]["run"])
    cli("board", "run")
    assert cli.json("runs", "show", board[third]["run"])["candidates"][0]["files"] == ["one", "three", "two"]


def test_nothing_builds_on_discarded_code(cli, board):
    first = board.add(f"touch one; {closes(state='done')}")
    second = board.add(f"touch two; {closes(state='done')}", first)
    cli("board", "run", "--loop")
    later = [board.add("touch three", needed) for needed in (first, second)]
    cli("discard", board[first]["run"])
    listed = [[item["id"] for item in cli.json("board", "list", "--state", state)] for state in ("done", "review")]
    assert listed == [[], [second, first]] and cli.json("board", "stats")["done"] == 0
    assert cli.json("board", "run", "--loop")["items"] == []
    assert board.column("state", first, second, *later) == ["review", "review", "planned", "planned"]


def test_an_earlier_stage_can_call_for_a_person(cli, board):
    cli.agents(early=f"touch x; {closes(human_required=True)}", late=f"touch y; {closes(state='done')}")
    item = board.add("Work")
    cli("board", "run", "-s", "pipeline", "-a", "early", "-a", "late")
    assert (board[item]["state"], board[item]["human_required"]) == ("review", True)
