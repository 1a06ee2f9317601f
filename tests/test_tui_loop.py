"""The daily loop in the terminal UI: its keys, talking to agents, and reviewing and taking their work."""

import pkgutil
from collections import defaultdict
from importlib import import_module

from textual.binding import Binding
from textual.dom import DOMNode

import syncmill.tui
from harness import writes
from tui_rig import in_event_loop, opened, waits_for

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def our_widgets():
    for found in pkgutil.walk_packages(syncmill.tui.__path__, "syncmill.tui."):
        for value in vars(import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, DOMNode) and value.__module__ == found.name:
                yield value


def test_each_key_has_one_meaning_on_every_screen():
    meanings = defaultdict(set)
    keys = defaultdict(set)
    for widget in our_widgets():
        for binding in Binding.make_bindings(vars(widget).get("BINDINGS", ())):
            meanings[binding.key].add((binding.action, binding.description))
            keys[binding.action].add(binding.key)
            assert hasattr(widget, f"action_{binding.action.partition('(')[0]}"), (widget, binding)
    assert {key: found for key, found in meanings.items() if len(found) > 1} == {}
    assert {action: found for action, found in keys.items() if len(found) > 1} == {}
    assert meanings["g"] == {("apply", "Apply")}
    assert meanings["u"] == {("undo", "Undo")}


@in_event_loop
async def test_agents_are_asked_answered_steered_and_relieved(cli, repo, home):
    first = f"""
        grep -q 'Where is' "$PROMPT" && echo 'It is in a.txt.' && exit
        grep -q Blue "$PROMPT" || {{ echo 'Which colour do you want?'; exit; }}
        echo blue > colour.txt
        grep -q Darker "$PROMPT" || {{ echo painting; {waits_for("never")}; }}
        echo navy > colour.txt
    """
    cli.agents(first=first, second=f"cp colour.txt copy.txt; echo copying; {waits_for('go')}")
    (home / "sketch.txt").write_text("a sketch")
    async with opened(repo.path) as user:
        rung = []
        user.app.bell = lambda: rung.append(True)
        await user.sees("0 Work", "No runs yet")
        await user.submit("A", Question="Where is it?", Agents="first")
        await user.sees("answered", "It is in a.txt.")

        await user.submit("n", Task="Paint it", Agents="first", Attach="~/sketch.txt", Base="HEAD")
        await user.is_told("needs an answer.\nWhich colour do you want?")
        assert len(rung) == 2
        await user.sees("needs an answer  first", "first asks", "on HEAD")
        (attached,) = cli.json("runs", "show")["attachments"]
        assert attached.endswith("sketch.txt")
        await user.fill("c")
        await user.sees("Answer run", "Which colour do you want?")
        await user.submit(Answer="Blue")
        await user.sees("│ painting", "running   first  now  Paint it")
        assert "needs an answer" not in user.screen
        await user.submit("c", Message="Darker")
        await user.sees("to review", "You said: Darker", "heard by first")

        await user.fill("H")
        await user.sees("second: ready")
        await user.submit()
        await user.sees("│ copying")
        await user.fill("c", Message="Too late")
        (home / "go").touch()
        await user.until(lambda: cli.json("runs", "show")["state"] == "pending")
        await user.is_refused(None, "has ended", "Your text is kept")
        await user.press("escape")
        await user.fill("c")
        await user.sees("Follow up on run", "Too late")
    assert "+navy" in cli("diff", "--", "copy.txt").stdout


@in_event_loop
async def test_a_review_with_comments_and_a_partial_commit(cli, repo):
    repo.commit({"long.txt": LINES})
    edited = LINES.replace("line 2\n", "two\nmore\n").replace("line 38\n", "late\n")
    cli.agents(
        one=f'grep -q Shorter "$PROMPT" && echo note > note.txt && exit\n{writes({"long.txt": edited, "z.txt": "z"})}',
        two=writes({"long.txt": LINES.replace("line 2\n", "second\n")}),
    )
    name = cli.json("run", "-s", "compete", "Reword it")["id"]
    cli("select", f"{name}-1")
    async with opened(repo.path) as user:
        await user.sees("to review")
        await user.press("enter")
        await user.sees("  2    -line 2", "     3 +more", "  3  4  line 3", "+second")
        await user.press("equals_sign")
        await user.sees(f"from {name}-2 (-) to {name}-1 (+)", "-second", "+two")
        await user.press("equals_sign", "right_square_bracket")
        await user.submit("f")
        await user.sees("only z.txt", "+z (no newline", "No changes.")
        await user.submit("f")
        await user.sees("+second")

        user.types_ahead("home", "down", "down", "down", "number_sign", *"Why", "escape")
        user.types_ahead("down", "down", "number_sign", *"Shortr", "left", "e")
        await user.sees("Comment on long.txt:2", "Shorter", "+two", "# Why")
        await user.press("enter")
        await user.sees("# Shorter", "2 comments")
        await user.press("escape", "q")
        await user.sees("lose your comments?")
        await user.press("escape")
        await user.is_refused("c", "nothing.png", Prompt="And a note", Attach="nothing.png")
        await user.press("escape")
        await user.submit("c")
        await user.sees(f"follows {name}", "note.txt")
        sent = cli.prompts("one")[-1]
        assert "And a note" in sent
        assert "On long.txt, line 2:\n> two\nShorter" in sent
        assert "was line 2:\n> line 2\nWhy" in sent

        await user.press("d")
        await user.sees("+two")
        await user.press("l")
        await user.sees("only the last follow-up", "+note")
        assert "+two" not in user.screen
        await user.press("l", "down", "space", "right_square_bracket", "space")
        await user.sees("2 hunks picked", "✓note.txt")
        await user.submit("g", Message="Reword the start")
        await user.is_told("not tested")
        assert repo.git("log", "-1", "--format=%s", "--name-only").split() == [
            *("Reword", "the", "start"),
            *("long.txt", "note.txt"),
        ]
        assert repo.read("long.txt") == LINES.replace("line 2\n", "two\nmore\n")
        await user.sees("u Undo")
        await user.submit("u")
        assert repo.read("long.txt") == LINES
        await user.press("q")
        assert user.app.return_code == 0


@in_event_loop
async def test_a_run_whose_agents_all_rest_can_wait_for_them(cli, repo):
    cli.agents(solo="touch half.txt; echo 'You have hit your usage limit' >&2; exit 1")
    cli("run", "Build it", code=1)
    cli.agents(solo="mv half.txt whole.txt")
    async with opened(repo.path) as user:
        await user.sees("Its agents rest until", "x waits for them")
        await user.press("d")
        await user.sees("cut off", "half.txt (new)")
        await user.submit("x")
        await user.sees("It waits for them.")
        cli("agents", "--reset")
        await user.sees("to review", "whole.txt")


@in_event_loop
async def test_a_chosen_model_and_effort_reach_the_agent_and_are_shown(cli, repo):
    cli.fake_claude("touch made.txt")
    async with opened(repo.path) as user:
        await user.submit("n", Task="Make it", Model="haiku", Effort="low")
        await user.sees("to review", ", low")
    (made,) = cli.json("runs", "show")["candidates"]
    assert (made["requested_model"], made["effort"]) == ("haiku", "low")
