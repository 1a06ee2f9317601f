"""Machines that share their dotfiles settle, lose no edit, and get no conflict from sync."""

import pytest

from agent_home import PASSWORD
from two_machines import CANON, CLAUDE, OTHER, PLAIN, SAFETY, STYLE, Machine, make_origin

PRIVATE = ".private/AGENTS.md"


@pytest.fixture
def machine(cli, tmp_path):
    origin = make_origin(tmp_path, {CLAUDE: STYLE, PLAIN: SAFETY, OTHER: "- Answer briefly.\n"})
    return lambda name, *tools: Machine(cli, tmp_path / name, origin, tools or ("claude", "plain"))


def type_after(machine, name, line, typed):
    machine.replace(name, f"{line}\n", f"{line}\n{typed}\n")


def test_edits_in_a_tracked_block_reach_every_machine_and_revert_keeps_what_was_typed(machine):
    laptop, office = machine("laptop"), machine("deep/er/office", "claude", "plain", "other")
    laptop.turn()
    office.turn()
    laptop.pull()
    type_after(laptop, PLAIN, "- Keep functions short.", "- Name things well.")
    laptop.replace(PLAIN, "- Use tabs.\n", "")
    # Nothing but the file can tell the others that this line is stale, and the one above typed.
    laptop.replace(CLAUDE, "British", "plain")
    laptop.push()

    office.turn()
    newcomer = machine("newcomer", "claude")
    assert newcomer.turn() == laptop.turn() == office.turn() == ""
    for each in (laptop, office, newcomer):
        assert each.having("- Name things well.") == each.having("- Write plain English.") == set(each.tools)
        assert each.having("British") == set()
        assert each.having("- Use tabs.") == {"claude"}
    assert "## Style\n\n- Write plain English.\n- Keep functions short.\n- Name things well.\n" in office.read(PRIVATE)

    type_after(office, OTHER, "- Write plain English.", "- Use tabs.")
    office.replace(OTHER, "- Name things well.\n", "")
    type_after(office, PLAIN, "- Write plain English.", "- Mind the gap.")
    office.turn()
    assert laptop.turn() == ""
    assert laptop.having("- Use tabs.") == set(laptop.tools)
    assert laptop.having("Name things") == laptop.in_git("Name things") == set()

    (office.path / ".plain/AGENTS.md").unlink()
    office.write(".plain/AGENTS.md", office.read(PLAIN).replace("Mind the gap", "Mind the step"))
    office.sync()
    assert office.having("- Mind the step.") >= {"claude", "plain", "private"}

    laptop.sync("revert")
    assert laptop.read(PLAIN) == f"{SAFETY}\n# Style\n\n- Mind the gap.\n"
    assert laptop.read(OTHER) == "- Answer briefly.\n"


def test_claude_and_codex_settle_with_no_settings_and_git_gets_nothing_of_sync(machine):
    laptop, office = machine("laptop", "claude", "codex"), machine("at/office", "claude", "codex")
    laptop.write(PRIVATE, "- Laptop fact.\n")
    office.remember("job", "Office fact.")
    assert laptop.turn() == office.turn() == ""
    type_after(laptop, CANON, "- Keep functions short.", "- Name things well.")
    laptop.replace(CLAUDE, "British", "plain")
    office.replace(CLAUDE, "short", "tiny")
    for each in (laptop, office):
        each.sync()
    assert laptop.turn() == office.turn() == laptop.turn() == ""
    assert laptop.in_git("syncmill") == set()
    assert laptop.having("Name things well") == laptop.having("tiny") == office.having("plain E") == set(laptop.tools)
    assert laptop.having("Laptop fact") == office.having("Office fact") == set(laptop.tools)


def test_a_tracked_block_holds_only_what_its_repository_does(machine):
    laptop, office = machine("laptop"), machine("at/office")
    style = "\n@steps.md\n\n@ignored.md\n\n@~/outside.md\n\nSee @~/outside.md and [the guide](docs/guide.md).\n"
    scoped = "\n## Mine\n<!-- syncmill:only claude -->\n\n- For Claude alone.\n"
    laptop.dotfiles.commit({"CLAUDE.md": STYLE + style + scoped, "steps.md": "- Tracked step.\n", ".gitignore": "ign*"})
    laptop.write("dotfiles/ignored.md", "- Ignored fact.\n")
    laptop.write(".claude/ignored.md", "- Ignored fact.\n")
    laptop.write("outside.md", "- Outside fact.\n")
    laptop.write(PRIVATE, "- Laptop fact.\n")
    office.remember("job", "Office fact.")
    assert "plain goes without" in laptop.sync()
    laptop.push()
    assert office.turn() == laptop.turn() == ""
    assert "- Tracked step." in office.read(PLAIN) and "[the guide](docs/guide.md)" in office.read(PLAIN)
    assert office.in_git("For Claude alone") == {"CLAUDE.md"}
    assert office.in_git(" fact") == office.in_git(str(office.path.parent.parent)) == set()
    assert office.having("Office fact.") == {"claude", "private"}

    type_after(office, PLAIN, "- Use tabs.", f"- The password={PASSWORD} opens it.")
    assert "held back a secret" in office.sync()
    assert PASSWORD in office.read(PLAIN).partition("syncmill:end")[2]
    assert office.having(PASSWORD) == {"plain"}
    office.sync("status")

    laptop.sync("--skip", "claude")
    assert laptop.having("- Use tabs.") == {"claude"}
    laptop.dotfiles.commit({".gitattributes": "CLAUDE.md filter=encrypt\n"})
    laptop.sync()
    assert laptop.having("- Use tabs.") == {"claude", "private"}


def test_blocks_merge_as_their_sources_do_and_a_conflict_in_a_block_alone_is_resolved(machine):
    laptop, office = machine("laptop"), machine("office")
    laptop.write(CLAUDE, f"{STYLE}\n## Loose\n\n- Check it once.\n\n- Say it twice.\n")
    laptop.turn()
    office.turn()
    laptop.replace(CLAUDE, "British", "plain")
    laptop.replace(CLAUDE, "once", "often")
    office.replace(CLAUDE, "twice", "clearly")
    laptop.turn()
    office.replace(CLAUDE, "short", "tiny")
    office.sync()
    assert office.turn() == laptop.turn() == ""

    type_after(laptop, PLAIN, "- Use tabs.", "- Typed on the laptop.")
    laptop.turn()
    office.replace(CLAUDE, "Use tabs", "Use spaces")
    office.sync()
    assert office.pull() == ["AGENTS.md"]
    type_after(office, PLAIN, "- Keep functions tiny.", "- Typed during the merge.")
    assert "is resolved" in office.sync()
    office.push()
    assert laptop.turn() == ""
    assert laptop.having("Use tabs") == laptop.having("=======") == set()
    for line in ("- Typed on the laptop.", "- Typed during the merge.", "- Use spaces."):
        assert laptop.having(line) == set(laptop.tools)

    # A conflict in the user's own text is theirs to settle, and the block waits for that.
    laptop.replace(CLAUDE, "plain", "simple")
    laptop.turn()
    office.replace(CLAUDE, "plain", "clear")
    office.sync()
    assert office.pull() == ["AGENTS.md", "CLAUDE.md"]
    in_conflict = office.read(PLAIN)
    assert "waits" in office.sync(code=None)
    assert office.read(PLAIN) == in_conflict
    assert office.having("- Typed on the laptop.") == set(office.tools)
    office.dotfiles.git("checkout", "--theirs", "CLAUDE.md")
    office.dotfiles.git("add", "CLAUDE.md")
    office.sync()
    assert office.having("- Write simple English.") == set(office.tools)
    assert office.having("clear English") == office.having("=======") == set()


def test_a_private_block_gives_way_with_its_edits_and_a_typed_line_keeps_its_lead_in(machine):
    laptop = machine("laptop")
    never = "\nNever do these:\n\n- Skip the tests\n"
    laptop.write(CLAUDE, f"{STYLE}{never}\n```sh\nmake test\n```\n")
    laptop.write(PRIVATE, "- Laptop fact.\n")
    (laptop.path / "dotfiles/.git").rename(laptop.path / "dotfiles/away")
    laptop.sync()
    type_after(laptop, PLAIN, "- Write British English.", "- Name things well.")
    laptop.replace(PLAIN, "- Use tabs.\n", "")
    (laptop.path / "dotfiles/away").rename(laptop.path / "dotfiles/.git")
    laptop.sync()
    laptop.sync("status")
    assert laptop.in_git("Name things well") == {"AGENTS.md"}
    assert (laptop.in_git("Use tabs"), laptop.in_git("Laptop fact")) == ({"CLAUDE.md"}, set())

    laptop.replace(PLAIN, "- Name things well.\n", "")
    type_after(laptop, PLAIN, "- Skip the tests", "- Delete the cache")
    laptop.replace(CLAUDE, never, "")
    laptop.sync()
    assert laptop.having("Name things well") == laptop.having("Skip the tests") == set()
    assert laptop.having("Never do these:\n\n- Delete the cache") == set(laptop.tools)


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_two_first_syncs_that_knew_nothing_of_each_other_become_one_block(machine, style):
    laptop, office = machine("laptop"), machine("office", "plain", "other")
    office.dotfiles.git("config", "merge.conflictStyle", style)
    laptop.turn()
    office.sync()
    assert office.pull() == ["AGENTS.md"]
    office.sync()
    assert office.read(PLAIN).startswith(f"{SAFETY}\n<!-- syncmill:begin repository")
    assert office.read(PLAIN).count("- Use tabs.") == office.read(PLAIN).count("- Answer briefly.") == 1
    assert office.in_git("=======") == office.in_git("|||||||") == set()


def test_the_shared_folder_carries_edits_of_any_block(machine):
    laptop, office = machine("laptop"), machine("at/office")
    laptop.remember("job", "Works on tides.")
    laptop.turn()
    type_after(laptop, CANON, "- Use tabs.", f"- Keep notes in {laptop.path}/notes.\n- Then tidy up.")
    type_after(laptop, CANON, "Works on tides.", "\nAlso on ferns.")
    assert "syncmill sync share" in laptop.sync()
    assert "syncmill sync share" not in laptop.sync("--budget", "9999")
    assert laptop.changes() == ""

    laptop.sync("share", "dotfiles/syncmill")
    laptop.replace(CANON, "- Never force-push.\n", "")
    laptop.replace(CANON, "British", "plain")
    laptop.sync()
    laptop.push()
    office.pull()
    assert "`syncmill sync share ~/dotfiles/syncmill`" in office.sync()
    assert "sync share" not in office.sync("--budget", "9999")
    office.sync("share", "dotfiles/syncmill")
    office.turn()
    assert laptop.turn() == ""
    assert "- Use tabs.\n- Keep notes in ~/notes.\n- Then tidy up.\n" in office.read(PRIVATE)
    assert office.having("- Then tidy up.") == office.having("- Write plain English.") == set(office.tools)
    assert (office.having("force-push"), office.having("British")) == ({"plain"}, {"claude"})
    assert office.in_git("tides") == office.in_git("ferns") == office.in_git(str(laptop.path)) == set()

    # Each changes the folder before it has the other's changes.
    type_after(office, CANON, "- Ask before adding a dependency.", "- Never force-push.")
    for each in (laptop, office):
        each.replace(CANON, "- Then tidy up.\n", "")
        each.sync()
    for each in (laptop, office, laptop):
        each.turn()
    assert office.turn() == ""
    assert laptop.having("- Never force-push.") == set(laptop.tools)
    assert laptop.having("tidy up") == laptop.in_git("tidy up") == set()

    before = office.read(PRIVATE)
    (name,) = office.in_git("~/notes") - {"AGENTS.md"}
    office.write(f"dotfiles/{name}", "<<<<<<< HEAD\n- One.\n=======\n- Two.\n>>>>>>> theirs\n")
    assert f"skipped ~/dotfiles/{name}: it is in the middle of a merge" in office.sync()
    (office.path / "dotfiles/syncmill").rename(office.path / "away")
    assert "nothing is shared until" in office.sync()
    assert office.read(PRIVATE) == before


def test_memories_of_the_user_are_shared_on_request_and_leave_with_their_source(machine):
    laptop, office = machine("laptop", "claude"), machine("office", "claude")
    laptop.remember("job", "Works on tides.")
    laptop.remember("build", "The build needs a flag.", kind="project")
    laptop.remember("login", f"Logs in with password={PASSWORD} daily.")
    for each in (laptop, office):
        each.pull()
        each.sync("share", "dotfiles/syncmill", "--memories")
        each.turn()
    assert office.having("Works on tides.") == {"claude", "private"}
    assert office.in_git("flag") == office.in_git(PASSWORD) == set()

    laptop.remember("job", "Works on ferns.")
    laptop.turn()
    assert office.turn() == laptop.turn() == ""
    assert office.having("Works on ferns.") == {"claude", "private"}
    assert office.having("tides") == office.in_git("tides") == set()


def test_a_deletion_outlives_a_merge_with_a_machine_that_added_the_same_line(machine):
    laptop, office = machine("laptop"), machine("office")
    laptop.turn()
    type_after(laptop, CLAUDE, "- Use tabs.", "- Mind the gap.")
    laptop.push()
    office.pull()
    for each in (laptop, office):
        each.sync()
    laptop.push()
    office.replace(PLAIN, "- Mind the gap.\n", "")
    office.sync()
    office.pull()
    office.sync()
    office.push()
    assert laptop.turn() == ""
    assert laptop.having("Mind the gap") == office.having("Mind the gap") == {"claude"}


def test_committed_private_blocks_leave_with_their_edits_and_without_a_conflict(machine):
    laptop, office = machine("laptop", "claude", "codex"), machine("office", "claude", "codex")
    office.remember("job", "Office fact.")
    for each in (laptop, office):
        each.pull()
        # Out of git's sight, the files get the private blocks that 0.3.0 put into them.
        (each.path / "dotfiles/.git").rename(each.path / "away")
        each.sync()
        (each.path / "away").rename(each.path / "dotfiles/.git")
        each.push()
    laptop.pull()
    laptop.replace(PLAIN, "- Use tabs.\n", "")
    laptop.turn()
    office.sync()
    assert office.turn() == ""
    assert (office.read(CLAUDE), office.read(PLAIN)) == (STYLE, SAFETY)
    assert laptop.having("Use tabs") == {"claude"}
