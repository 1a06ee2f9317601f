"""The keys that act on a run, which its row in a list and its diffs share."""

from collections.abc import Sequence
from typing import ClassVar

from syncmill.api.results import Discard
from syncmill.api.runs import GateAgain
from syncmill.api.trials import ListTrials
from syncmill.runs.own_edits import collect_edits
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.tui.form import confirmation
from syncmill.tui.keys import Keys, key
from syncmill.tui.message_forms import follow_up_form, resume_form, say_form
from syncmill.tui.review_forms import fix_form, review_form
from syncmill.tui.run_forms import apply_form, excerpt, lineup, stop_form, undo_form
from syncmill.tui.submission import Submission
from syncmill.tui.try_form import try_form
from syncmill.tui.view import View
from syncmill.views import messages
from syncmill.views.runs import RunView, run_view

_UNAPPLIED = ("pending", "needs_input", "no_changes", "failed", "interrupted", "superseded")
_ENDED = (*_UNAPPLIED, "applied")
_STATES = {
    "message": (*_ENDED, "running"),
    "hand_over": _ENDED,
    "try_out": _ENDED,
    "gate": _ENDED,
    "fix": _ENDED,
    # What is applied can still be committed, or have its other hunks taken, or update its branch.
    "apply": (*_ENDED, "discarded"),
    "undo": ("applied",),
    "discard": _UNAPPLIED,
    "stop": ("running",),
    "start": ("interrupted", "failed"),
}
"""In which of a run's states each action works."""
_LAST_COMMAND = "command to try"


def read_run(project: Project, name: str) -> RunView:
    return run_view(project, project.run_store.find(name))


def _read_with_edits(project: Project, name: str) -> RunView:
    """Read a run to act on it, with what the user has edited in its directories until now."""
    collect_edits(project, name, warn=lambda _: None)  # the action itself shows why any cannot be saved
    return read_run(project, name)


class RunKeys(View):
    """A view that has one run at hand."""

    BINDINGS: ClassVar[Keys] = [
        key("message", "Write to the agent: while it works, as an answer, or as a follow-up"),
        key("try_out", "Try it: a command, a shell, your editor, or its conversation"),
        key("apply", "Apply it to your files, as a commit, or to a branch"),
        key("undo", "Take the apply back"),
        key("hand_over", "Have another agent take the work on"),
        key("start", "Go on with a run that was cut short, or wait for its agents"),
        key("stop", "Stop the run, and keep its edits"),
        key("discard", "Discard the result"),
        key("review", "Have other agents review it, or your uncommitted changes, and prove their findings"),
        key("fix", "Have an agent mend the confirmed findings", show=False),
        key("gate", "Run the gate again, as after your own edits", show=False),
    ]

    def run_at_hand(self) -> tuple[str, str] | None:
        """Give the id and the state of the run that the keys act on."""
        raise NotImplementedError

    def candidate_at_hand(self) -> str | None:
        """Name the candidate that the keys act on. None leaves that to the run."""
        return None

    async def show_candidate(self, name: str) -> None:
        raise NotImplementedError

    async def _read_run(self) -> RunView:
        at_hand = self.run_at_hand()
        assert at_hand
        return await self.shell.read(_read_with_edits, at_hand[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action not in _STATES:
            return super().check_action(action, parameters)
        at_hand = self.run_at_hand()
        return True if at_hand and at_hand[1] in _STATES[action] else None

    def action_refresh(self) -> None:
        """Also save what was edited in a candidate's directory, as by an editor that is still open."""
        self.shell.submit(Submission(ListTrials()))
        super().action_refresh()

    async def action_message(self) -> None:
        run = await self._read_run()
        if run.state == "running":
            self.app.push_screen(say_form(run, self.candidate_at_hand()))
        else:
            self.app.push_screen(follow_up_form(self.shell, run, self.candidate_at_hand()))

    async def action_hand_over(self) -> None:
        run = await self._read_run()
        agents = [agent for agent in await self.shell.read(lineup) if agent.installed]
        if not agents:
            raise Problem("no agent is installed", "The Status tab lists those that syncmill knows.")
        self.app.push_screen(follow_up_form(self.shell, run, self.candidate_at_hand(), agents))

    async def action_start(self) -> None:
        self.app.push_screen(resume_form(self.shell, await self._read_run()))

    async def action_try_out(self) -> None:
        run = await self._read_run()

        def visit(arguments: Sequence[str], command: Sequence[str]) -> None:
            if command:
                self.shell.drafts[_LAST_COMMAND] = command[-1]
            self.call_later(self._visit, run, arguments, command)

        last_command = self.shell.drafts.get(_LAST_COMMAND, "")
        self.app.push_screen(try_form(run, self.candidate_at_hand(), last_command, visit))

    async def _visit(self, before: RunView, arguments: Sequence[str], command: Sequence[str]) -> None:
        """Lend the terminal to a command, and then show the candidate that the user's edits made."""
        try:
            self.shell.lend_terminal(arguments, command)
            if arguments[0] == "session":  # its agent goes on after a detach, so nothing has saved its edits
                await self.shell.result_of(ListTrials())
            after = await self.shell.read(read_run, before.id)
        except Problem as problem:
            self.shell.notify_problem(problem)
            return
        for made in after.candidates[len(before.candidates) :][-1:]:
            self.notify(f"Your edits are the candidate {made.id}. G runs the gate on it.")
            await self.show_candidate(made.id)

    async def action_gate(self) -> None:
        run = await self._read_run()
        self.shell.submit(Submission(GateAgain(self.candidate_at_hand() or run.id), detached=True))

    async def action_review(self) -> None:
        run = await self._read_run() if self.run_at_hand() else None
        self.app.push_screen(review_form(self.shell, run, self.candidate_at_hand()))

    async def action_fix(self) -> None:
        form = fix_form(self.shell, await self._read_run(), self.candidate_at_hand())
        if form is None:
            raise Problem("no finding is confirmed here, so there is nothing to fix", "V starts a review.")
        self.app.push_screen(form)

    async def action_apply(self) -> None:
        self.app.push_screen(apply_form(self.shell, await self._read_run(), self.candidate_at_hand()))

    async def action_undo(self) -> None:
        self.app.push_screen(undo_form(await self._read_run()))

    async def action_discard(self) -> None:
        run = await self._read_run()
        discard = Submission(Discard(run.id), tell=messages.discarded)
        self.app.push_screen(confirmation(f"Discard run {run.id}?", discard, verb="Discard", about=excerpt(run.prompt)))

    async def action_stop(self) -> None:
        run = await self._read_run()
        self.app.push_screen(stop_form(run.id, run.prompt))
