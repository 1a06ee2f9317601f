"""Runs whose work changes hands or course: a message from the user, and an agent that meets its limit."""

import os
import shlex

from faults.scenes import Scene
from harness import SYNCMILL, wait_for

_MESSAGE = "Now make-second"


class _ResumedRun(Scene):
    resumes = True
    sandbox = "off"
    command = ("run", "make-first")

    def _see_it_through(self):
        """Resume the run, or start another if it never began or has failed. Return it and its winner's files."""
        runs = self.cli.json("runs", "list")
        state = runs[0]["state"] if runs else "failed"
        if state == "interrupted":
            self.cli("runs", "resume")
        elif state == "failed":
            self.attempts.forget()
            self.cli("agents", "--reset")
            self.cli(*self.command)
        run = self.cli.json("runs", "show")
        winners = [made for made in run["candidates"] if made["id"] == run["winner"]]
        assert winners, f"the run is {run['state']}, with no winner"
        return run, winners[0]


class SteeredRun(_ResumedRun):
    """The run is struck. Its agent sends the message itself, so that it comes at the same point of every play.

    The agent sends it whenever its prompt lacks it, so a message that the run took and did not pass on shows twice.
    """

    def build(self):
        self._prepare_for_agents()
        as_the_user = ["env", "-i", *(f"{name}={value}" for name, value in os.environ.items())]
        say = shlex.join([*as_the_user, *SYNCMILL, "say", _MESSAGE])
        self._hire(f"cd {shlex.quote(str(self.repo.path))}; {say} > /dev/null; sleep 300")
        return self.command

    def _hire(self, until_told):
        self.attempts.hire("ann", afterwards=f"if test $work = ann-make-first; then {until_told}; fi")

    def recover(self):
        self._accepted = self.attempts.messages()
        super().recover()

    def finish(self):
        run, winner = self._see_it_through()
        assert self._accepted <= self.attempts.messages(), "a message that was accepted is gone"
        messages = [(message["text"], bool(message["deliveries"])) for message in run["messages"]]
        assert messages == [(_MESSAGE, True)], f"the message was not sent once and heard: {run['messages']}"
        assert "ann-make-second.txt" in winner["files"], f"the result ignores the message: {winner['files']}"
        return self.user_files() | {"state": run["state"], "verdict": winner["verdict"]}


class Say(SteeredRun):
    """`say` is struck while an agent works. A kill of all descendants takes the run too."""

    takes_mounts = False

    def build(self):
        self._prepare_for_agents()
        self._hire("sleep 300")
        return ["say", _MESSAGE]

    def begin(self):
        self._run = self.cli.background(*self.command)
        wait_for(lambda: self.attempts.has_ended("ann-make-first"), 120)

    def recover(self):
        self._accepted = self.attempts.messages()
        if self._run.poll() is not None and self.cli.json("runs", "show")["state"] == "interrupted":
            self._run.communicate()
            self._run = self.cli.background("runs", "resume")
            wait_for(lambda: self.cli.json("runs", "show")["state"] != "interrupted", 120)
        if not self.cli.json("runs", "show")["messages"]:
            self.cli("say", _MESSAGE)
        self._run.communicate(timeout=120)


class HandOver(_ResumedRun):
    """The first agent meets its usage limit, and the second must go on from its files."""

    def build(self):
        self._prepare_for_agents()
        limit = "echo 'Error: usage limit reached. Try again in 2h' >&2; exit 1"
        self.attempts.hire("ann", "bob", afterwards=f"if test $0 = ann; then {limit}; fi")
        return self.command

    def finish(self):
        run, winner = self._see_it_through()
        assert winner["files"] == ["ann-make-first.txt", "bob-make-first.txt"], f"not handed over: {run['candidates']}"
        return self.user_files() | {"state": run["state"], "patch": self.cli("diff").stdout}
