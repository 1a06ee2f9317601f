"""Rooms: rounds, what members are told, and the decision."""

import hashlib
import json
import shutil

import pytest

from harness import contents

# Writes the file that this round asks for, named for the member's workspace.
BY_PROMPT = 'name=$(grep -o "Write file[0-9]" | tail -n 1 | cut -c7-)-$(basename "$(dirname "$PWD")"); echo "code-$name" > "$name"; echo "reply-$name"'


def create(cli, *agents, task="Write file1"):
    return cli.json("room", "create", task, *(word for agent in agents for word in ("-a", agent)))["id"]


def play(cli, room, *arguments, **options):
    return cli.json("room", "round", room, *arguments, **options)


def files(run):
    return [each["files"] for each in run["candidates"]]


def last_call(cli, workspace):
    return [call for call in cli.claude_calls() if call["cwd"].split("/")[-2] == str(workspace)][-1]


def resumed(call):
    return any(argument.startswith("--resume") for argument in call["arguments"])


@pytest.fixture
def twins(cli):
    """A room of one agent twice, after its first round."""
    cli.fake_claude(BY_PROMPT)
    room = create(cli, "claude", "claude")
    return room, play(cli, room)


def test_a_resumed_member_gets_only_what_is_new(cli, repo, twins):
    room, _ = twins
    repo.commit({"later": "x\n"})
    second = play(cli, room, "Write file2")
    assert (files(second), second["notices"]) == ([["file1-1", "file2-1"], ["file1-2", "file2-2"]], [])
    call = last_call(cli, 1)
    assert resumed(call) and "reply-file1-2" in call["prompt"] and "+code-file1-2" in call["prompt"]
    assert "file1-1" not in call["prompt"] and "Write file1" not in call["prompt"]

    play(cli, room, "Write file3")
    prompt = last_call(cli, 1)["prompt"]
    assert "+code-file2-2" in prompt and "file1-2" not in prompt
    assert [(each["prompt"], each["state"]) for each in cli.json("room", "rounds", room)] == [
        ("Write file1", "superseded"),
        ("Write file2", "superseded"),
        ("Write file3", "pending"),
    ]
    assert "80% (400/500)" in cli("room", "candidates", room).stdout

    shutil.rmtree(cli.home / "sessions")
    play(cli, room, "Write file4")
    prompt = last_call(cli, 1)["prompt"]
    assert all(text in prompt for text in ("Write file1", "reply-file3-1", "+code-file1-2", "+code-file3-2"))


def test_lineages(cli, repo, twins):
    room, first = twins
    repo.write("mine", "")
    branched = play(cli, room, "Write file2", "--lineage", "branch-from", "--base-candidate", f"{first['id']}-2")
    assert files(branched) == [["file1-2", "file2-1"], ["file1-2", "file2-2"]]
    assert resumed(last_call(cli, 1)) and "files were replaced" in last_call(cli, 1)["prompt"]
    assert "files were replaced" not in last_call(cli, 2)["prompt"]

    assert files(play(cli, room, "Write file3", "--lineage", "fresh")) == [["file3-1"], ["file3-2"]]
    call = last_call(cli, 1)
    assert not resumed(call) and "reply-" not in call["prompt"] and "The overall task:\n\nWrite file1" in call["prompt"]


def test_fork_and_fresh_session_keep_the_files(cli, twins):
    room, first = twins
    forked = play(cli, room, "Write file2", "--fork")
    assert "--fork-session" in last_call(cli, 1)["arguments"]
    assert len({call["session"] for run in (first, forked) for call in run["calls"]}) == 4
    afresh = play(cli, room, "Write file3", "--fresh-session")
    assert files(afresh)[0] == ["file1-1", "file2-1", "file3-1"]
    assert not resumed(last_call(cli, 1)) and "reply-file2-1" in last_call(cli, 1)["prompt"]


def test_a_gate_failure_reaches_its_member_and_its_peers(cli):
    cli.gate("sh -c 'test ! -e bad || { echo why-it-$((6 * 7)); echo end; exit 1; }'", repairs=0)
    cli.agents(good="touch fine", poor='if grep -q why-it-42 "$PROMPT"; then mv bad mended; else touch bad; fi')
    room = create(cli)
    first = play(cli, room)
    loser = f"{first['id']}-2"
    assert "cannot be selected: failed" in cli.error("room", "select", room, loser)
    assert "cannot be branched from" in cli.error(
        "room", "round", room, "--lineage=branch-from", "--base-candidate=poor"
    )
    assert f"{loser} cannot be selected: it fails the gate." in cli("room", "compare", room).stdout
    assert "b/bad" in cli("room", "diff", loser).stdout

    second = play(cli, room, "Again")
    assert (files(second)[1], second["candidates"][1]["verdict"]) == (["mended"], "passed")
    assert "<result>failed" in cli.prompts("good")[1] and "why-it-42" not in cli.prompts("good")[1]


def test_a_request_that_was_turned_away_is_not_lost(cli, twins):
    room, _ = twins
    cli.fake_claude("exit 1")
    play(cli, room, "Write file2", code=1)
    cli.fake_claude(BY_PROMPT)
    play(cli, room, "Write file3")
    call = last_call(cli, 1)
    assert resumed(call) and "did not finish:\n\nWrite file2" in call["prompt"]


def test_an_earlier_loser_is_applied_to_a_changed_checkout(cli, repo):
    cli.gate("true")
    cli.agents(one="touch one", two="sed -i.bak 's/line 2$/theirs/' a.txt; rm a.txt.bak")
    room = create(cli)
    loser = f"{play(cli, room)['id']}-2"
    play(cli, room, "Again")
    assert cli.error("room", "apply", room) == f"room {room} has no selection"
    selected = cli.json("room", "select", room, loser, "--rationale-file", "-", stdin="\ufeffSmaller\r\nand clear\r\n")
    assert (selected["state"], selected["selection"]["rationale"]) == ("selected", "Smaller\nand clear")
    assert [each["state"] for each in selected["rounds"]] == ["pending", "superseded"]

    repo.replace("a.txt", "line 2\n", "mine\n")
    before = contents(repo.path)
    assert "your edits conflict" in cli.error("room", "apply", room) and contents(repo.path) == before
    repo.replace("a.txt", "mine\n", "line 2\n")
    repo.replace("a.txt", "line 19\n", "mine\n")
    repo.commit({"scratch": ""})
    assert cli.json("room", "apply", room, "--verify")["files"] == ["a.txt"]
    assert "theirs\n" in repo.read("a.txt") and "mine\n" in repo.read("a.txt")
    assert [note["outcome"] for note in cli.json("memory", "list") if "room-result" in note["tags"]] == ["applied"]
    for refused in (("round", room), ("select", room, "one"), ("attach", room)):
        assert cli.error("room", *refused) == f"room {room} is applied"
    cli("undo")
    assert cli.json("room", "show", room)["state"] == "selected"


def test_a_stale_revision_or_digest_is_refused(cli, repo):
    cli.agents(solo="echo more >> b.txt")
    room = create(cli)
    play(cli, room)
    seen = cli.json("room", "show", room)
    digest = hashlib.sha256(cli("room", "diff", seen["candidates"][0]["id"], text=False).stdout).hexdigest()
    assert seen["candidates"][0]["digest"] == digest
    play(cli, room, "Again")
    assert "is at revision" in cli.error("room", "select", room, "solo", "--expected-revision", seen["revision"])
    assert "has the digest" in cli.error("room", "select", room, "solo", "--expected-digest", digest)
    now = cli.json("room", "show", room)
    assert now["selection"] is None
    guards = ("--expected-revision", now["revision"], "--expected-digest", digest)
    selected = cli.json("room", "select", room, seen["candidates"][0]["id"], *guards)
    assert "is at revision" in cli.error("room", "apply", room, *guards[:2])
    cli("room", "apply", room, "--expected-revision", selected["revision"])
    assert repo.read("b.txt") == "b\nmore\n"


def test_many_members_take_turns_and_rooms_stay_apart(cli):
    cli.configure(rooms={"max_parallel": 1})
    cli.agents(solo="mkdir ~/busy; touch x; sleep 0.05; rmdir ~/busy")
    other, room = create(cli), create(cli, *["solo"] * 4)
    run = play(cli, room)
    assert [each["status"] for each in run["candidates"]] == ["completed"] * 4
    assert [(each["id"], each["state"]) for each in cli.json("room", "list")] == [
        (room, "awaiting_decision"),
        (other, "draft"),
    ]
    assert "has no candidate" in cli.error("room", "select", other, run["winner"])
    assert "fits" in cli.error("room", "select", room, "solo")


def test_bad_input_calls_nobody(cli):
    cli.configure(rooms={"max_members": 1, "max_rounds": 1})
    cli.agents(solo="touch x")
    assert cli.error("room", "create", "Work", "-a", "sole") == "unknown agent 'sole'"
    assert cli.error("room", "create", "Work", "-a", "solo", "-a", "solo") == "a room has at most 1 member, not 2"
    assert cli.error("room", "show", "*") == "this project has no room '*'"
    room = create(cli)
    assert cli.error("room", "round", room, " ") == "the prompt is empty"
    assert cli.error("room", "compare", room, "--round", "0") == f"room {room} has no round 0"
    cli("room", "round", room, "--lineage", "branch-from", code=2)
    cli("room", "round", room, "--fork", "--fresh-session", code=2)
    assert cli.prompts("solo") == []
    play(cli, room)
    assert cli.error("room", "round", room, "--detach") == f"room {room} has had its 1 round"


def test_a_round_that_could_not_start_does_not_fix_the_base(cli, repo):
    cli.configure(rooms={"max_rounds": 1})
    cli.gate("./check")
    cli.agents(solo="touch x")
    room = create(cli)
    assert "cannot start" in cli.error("room", "round", room)
    repo.sh("printf '#!/bin/sh\\n' > check; chmod +x check")
    assert play(cli, room)["candidates"][0]["verdict"] == "passed"


def test_only_ended_rooms_are_pruned_and_only_by_room_prune(cli):
    cli.agents(solo="touch x")
    ended, active = create(cli), create(cli)
    gone, kept = play(cli, ended)["id"], play(cli, active)["id"]
    assert cli.json("room", "close", ended)["state"] == "closed"
    assert cli.json("runs", "prune", "--keep", "0") == cli.json("room", "prune") == []
    assert cli.json("room", "prune", "--dry-run", env={"SYNCMILL_ROOMS__RETENTION_DAYS": "0"}) == [{"id": ended}]
    assert "b/x" in cli("room", "diff", f"{gone}-1").stdout
    assert cli.json("room", "prune", env={"SYNCMILL_ROOMS__KEEP_ROOMS": "0"}) == [{"id": ended}]
    assert [run["id"] for run in cli.json("runs", "list")] == [kept]


def test_an_export_has_bodies_only_once_they_are_confirmed(cli, repo, tmp_path):
    token = "ghp_" + "a1" * 18
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "DATABASE=shapeless-value\n")
    cli.configure(workspace={"include": [".env"]})
    cli.gate("sh -c 'cat b.txt'")
    cli.agents(
        solo=f"echo BODY-code {token} '```' > b.txt; cat .env >> b.txt; touch 'a|<b>'; printf 'BODY-reply\\033[2J'"
    )
    room = create(cli, task="BODY-prompt")
    name = play(cli, room)["winner"]
    cli("room", "select", room, name, "--rationale", "BODY-why")
    markdown = cli("room", "export", room, "--all-rounds").stdout
    assert r"| a\|\<b\>, b.txt |" in markdown and "BODY" not in markdown
    assert "BODY" not in cli("room", "export", room, "--format", "json").stdout

    report = tmp_path / "report.md"
    kinds = [f"--include={kind}:{name}" for kind in ("patch", "output", "gate-output", "rationale")]
    command = ("room", "export", room, *kinds, "--include=prompt:1", "--output", report)
    cli(*command, code=2)
    preview = cli.json(*command, "--preview")
    assert "not the export" in cli.error(*command, "--raw-max-bytes=9", "--confirm", preview["token"])
    assert not report.exists()
    cli(*command, "--confirm", preview["token"])
    text = report.read_text()
    assert all(f"BODY-{body}" in text for body in ("code [masked]", "reply", "why", "prompt")) and "````\n" in text
    assert not any(secret in text + json.dumps(preview) for secret in (token, "shapeless-value", "\033"))
    cut = cli.json("room", "export", room, kinds[2], "--preview", "--raw-max-bytes=40")["bodies"][0]
    assert cut["truncated"] and len(cut["text"]) == 40 and "ghp_" not in cut["text"]
    assert cli.error("room", "export", room, "--include=diff", "--preview") == "cannot include 'diff'"


def test_a_selection_outlasts_a_round_that_cannot_start(cli, twins):
    room, _ = twins
    cli("room", "select", room, "2", "--rationale", "Mine")
    cli.gate("./later.sh")
    assert "The gate has changed" in cli("room", "round", room, code=1).stderr
    assert cli.json("room", "show", room)["selection"]["rationale"] == "Mine"


def test_an_applied_follow_up_ends_the_room(cli, twins):
    room, first = twins
    sequel = cli.json("continue", first["id"], "Write file2")
    cli("apply")
    assert f"Applied: {sequel['winner']}" in cli("room", "show", room).stdout
    assert cli.error("room", "round", room) == f"room {room} is applied"


def test_a_detached_apply_refuses_a_conflict_in_the_foreground(cli, repo, twins):
    room, _ = twins
    cli("room", "select", room, "1")
    repo.write("file1-1", "mine\n")
    assert "conflict" in cli("room", "apply", room, "--detach", code=1).stderr
