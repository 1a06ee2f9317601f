"""The libraries through the real command."""

import sqlite3
from contextlib import closing

import pytest

from harness import wait_for
from memory_contract import AWKWARD


def test_notes_migrate_through_every_backend_unchanged_and_roll_back(cli):
    for text in AWKWARD[:7]:
        cli("memory", "add", "-", "--tag", "a,b", stdin=text, text=False)
    cli("memory", "add", "Only for one agent", "--agent", "codex")
    notes = cli.json("memory", "list")
    assert len(notes) == 8
    cli("memory", "add", "For every project", "--global")

    for source, destination in (("builtin", "memtomem"), ("memtomem", "mem0"), ("mem0", "langgraph")):
        name = cli.json("memory", "migration", "plan", "--from", source, "--to", destination)["id"]
        assert cli("memory", "migration", "apply", name).stderr == ""
        assert cli.json("memory", "migration", "verify", name)["same"] == 9
    cli.configure(memory={"backend": "langgraph"})
    assert cli.json("memory", "list") == notes

    (private,) = [note["id"] for note in notes if note["text"] == "Only for one agent"]
    cli("memory", "promote", private)
    undone = cli.json("memory", "migration", "rollback", name, "--yes")
    assert (undone["deleted"], undone["kept"]) == (8, [private])
    assert [note["id"] for note in cli.json("memory", "list")] == [private]
    cli.configure(memory={"backend": "mem0"})
    assert cli.json("memory", "list") == notes


@pytest.mark.parametrize("name", ["memtomem", "mem0", "langgraph"])
def test_a_run_recalls_a_note_and_leaves_one(cli, home, name):
    cli.configure(memory={"backend": name})
    cli("memory", "add", "The invoice parser rounds half to even")
    cli("memory", "add", "Penguins dislike warm weather")
    cli.agents(solo=f"env > {home}/variables; echo done > new.txt")
    done = cli("run", "Speed up the invoice parser")
    (prompt,) = cli.prompts("solo")
    assert "rounds half to even" in prompt and "Penguins" not in prompt
    assert "warning" not in done.stderr.lower()
    assert "TELEMETRY" not in (home / "variables").read_text()
    assert "Speed up the invoice parser" in cli.json("memory", "list")[0]["text"]


def test_a_migration_is_bound_to_its_destination_and_resumes_after_a_kill(cli, home):
    cli("memory", "import", "-", stdin="".join(f'{{"text": "note number {n}"}}\n' for n in range(400)))
    plan = ("memory", "migration", "plan", "--from", "builtin", "--to", "langgraph")
    name, late = cli.json(*plan)["id"], cli.json(*plan)["id"]
    elsewhere = {"SYNCMILL_MEMORY__LANGGRAPH__DB_PATH": str(home / "other.db")}
    assert "was planned for" in cli.error("memory", "migration", "apply", name, env=elsewhere)

    process = cli.background("memory", "migration", "apply", name)
    with closing(sqlite3.connect(cli.state / "state.db")) as database:
        wait_for(lambda: database.execute("SELECT 1 FROM migrations WHERE record ->> 'written' > 0").fetchone(), 120)
    process.kill()
    process.wait()
    assert cli.json("memory", "migration", "verify", name, code=1)["missing"]
    assert "already has notes" in cli.error("memory", "migration", "apply", late)
    assert cli.json("memory", "migration", "rollback", late, "--yes")["deleted"] == 0
    cli("memory", "migration", "apply", name)
    assert cli.json("memory", "migration", "verify", name)["same"] == len(cli.json("memory", "list")) == 400
    assert cli.error("memory", "migration", "rollback", name) == "this would delete up to 400 notes from langgraph"
