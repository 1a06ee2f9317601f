"""`session open --from`: a run's conversation on each real CLI's own screen."""

import time

import pytest

from agents.rig import AGENTS
from agents.test_session_with_clis import Screen

# What each CLI asks before it shows a conversation, and the keys that agree.
DIALOGS = {
    "Trust and continue": ["Enter"],
    "\u276f No, exit": ["Down"],
    "\u276f Yes, I trust this folder": ["Enter"],
    "use this API key": ["Enter"],
    "\u276f Trust this folder": ["Enter"],
}


def see_past_dialogs(screen, text):
    deadline = time.monotonic() + 60
    while text not in (shown := screen.run("tmux", "capture-pane", "-p", "-S", "-")):
        assert time.monotonic() < deadline, shown.strip()
        for words, keys in DIALOGS.items():
            if words in shown:
                screen.press(*keys)
        time.sleep(0.5)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_conversation_is_shown_on_the_candidates_files(start_rig, agent):
    rig = start_rig({"match": "Greet", "steps": [{"write": "hello.txt", "content": "hi\n"}, {"reply": "All greeted."}]})
    run = rig.json("run", "-a", agent, "Greet the user")
    screen = Screen(rig)
    session = screen.syncmill("session", "open", "--from", run["winner"])
    assert session["directory"] == rig.json("conversations", "show")["directory"]
    see_past_dialogs(screen, "All greeted.")

    screen.run("sh", "-c", 'cd "$0" && cp hello.txt copy.txt', session["directory"])
    edits = screen.syncmill("session", "close")["checkpoint"]["candidates"][1]
    assert (edits["edited_from"], edits["files"]) == (run["winner"], ["copy.txt", "hello.txt"])
