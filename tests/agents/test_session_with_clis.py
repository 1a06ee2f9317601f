"""A real CLI's interactive screen in an isolated session."""

import json
import sys
import time
from pathlib import Path


class Screen:
    """The rig's own tmux server, which ends with the rig."""

    def __init__(self, rig):
        self._rig = rig

    def run(self, *argv):
        result = self._rig.run("env", f"TMUX_TMPDIR={self._rig.home}", *argv)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def syncmill(self, *arguments):
        return json.loads(self.run(Path(sys.executable).with_name("syncmill"), *arguments, "--json"))

    def press(self, *keys):
        self.run("tmux", "send-keys", *keys)

    def see(self, text, pressing=None):
        """Codex drops a key that comes just as a screen is drawn, so one is pressed until it takes effect."""
        deadline = time.monotonic() + 60
        while text not in (shown := self.run("tmux", "capture-pane", "-p")):
            assert time.monotonic() < deadline, shown
            if pressing:
                self.press(pressing)
            time.sleep(0.5 if pressing else 0.1)


def test_what_codex_does_on_its_own_screen_becomes_a_checkpoint(start_rig):
    rig = start_rig({"match": "Greet", "steps": [{"write": "hello.txt", "content": "hi\n"}, {"reply": "All greeted."}]})
    screen = Screen(rig)
    screen.syncmill("session", "open", "codex")
    screen.see("Trust and continue")
    screen.see("default ·", pressing="Enter")
    # Codex takes fast typing for a paste, and the Enter that follows for part of it.
    screen.run("tmux", "set-buffer", "Greet the user", ";", "paste-buffer", "-p")
    screen.see("Greet the user")
    screen.see("All greeted.", pressing="Enter")
    assert "app-server" not in screen.run("ps", "axo", "args")

    run = screen.syncmill("session", "checkpoint")
    assert (run["state"], run["candidates"][0]["files"]) == ("pending", ["hello.txt"])
    assert not (rig.repo / "hello.txt").exists()
    assert screen.syncmill("session", "close")["checkpoint"]["id"] == run["id"]
    assert "bin/codex" not in screen.run("ps", "axo", "args")
    rig.syncmill("apply")
    assert (rig.repo / "hello.txt").read_text() == "hi\n"
