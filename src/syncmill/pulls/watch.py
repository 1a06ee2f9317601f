"""Watching a pull request: answering its comments and failed checks until it is green or stuck. It never merges."""

import time
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.engine.budget import calls_made
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.forges.forge import Forge
from syncmill.forges.problems import ForgeUnavailable
from syncmill.jobs import Jobs, job_log
from syncmill.model import Call, Run, RunRequest
from syncmill.pulls.feedback import Told
from syncmill.pulls.feedback_run import Rounds
from syncmill.pulls.publish import PullTerms, publish
from syncmill.pulls.watch_records import Watch, WatchLimits, WatchState, forget_old_watches, save_watch, watch_subject
from syncmill.runs.next_command import next_command
from syncmill.runs.notify.channels import send
from syncmill.runs.notify.event import RunEvent, run_event
from syncmill.runs.own_edits import candidate_named
from syncmill.state.announcements import Announcement
from syncmill.state.ids import unused_id
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import count, name_some, one_line
from syncmill.workspaces.secrets import project_secrets

_FIRST_PAUSE_SECONDS = 2
_GREEN_SECONDS = 10
"""How long the checks must stay green. One check can pass before the next has been reported."""
_REFUSALS = 3


class _Ending(NamedTuple):
    state: WatchState
    reason: str = ""
    next: str = ""


class Watcher:
    """One watch, from its start to its announcement."""

    def __init__(
        self, project: Project, forge: Forge, run: Run, limits: WatchLimits, cluster: Cluster | None, progress: Progress
    ) -> None:
        self._project = project
        self._forge = forge
        self._limits = limits
        self._cluster = cluster
        self._progress = progress
        self._rounds = Rounds(project, forge, run)
        name = unused_id(lambda name: project.run_store.get(name) or job_log(name).exists())
        self._watch = Watch(name, self._rounds.number, self._rounds.url, run.id, time.time())
        self._calls: list[Call] = []
        self._unchanged: list[str] = []
        """The rounds whose agent answered without changing a file."""
        self._last_said = ""
        self._start_waiting()

    def watch(self) -> Watch:
        """Watch until there is an ending, and tell the user of it. It needs the main thread."""
        project = self._project
        jobs = Jobs(project.database)
        subject = watch_subject(project, self._watch.id)
        with jobs.claim(f"the watch of {self._watch.url}"), jobs.claim(subject):
            save_watch(project, self._watch)
            forget_old_watches(project)
            try:
                self._progress.begin(self._watch.id, subject)
                self._progress.say(f"Watching {self._watch.url}, for at most {count(self._limits.rounds, 'round')}.")
                ending = self._play()
            except KeyboardInterrupt:
                ending = _Ending("stopped", next=f"`{self._again}` watches it again.")
            except Problem as problem:
                ending = _Ending("stuck", problem.cause, problem.hint)
            except OSError as error:
                ending = _Ending("stuck", str(error), f"Put that right, and run `{self._again}`.")
            reason = one_line(mask(ending.reason, project_secrets(project)), 600).rstrip(".")
            watch = replace(self._watch, state=ending.state, reason=reason, next=ending.next, changed=time.time())
            self._watch = save_watch(project, watch)
        if watch.state in ("green", "stuck"):
            # The work is done, so being stopped now only cuts the notifier short.
            with suppress(KeyboardInterrupt, Problem):
                for warning in send(project, project.terminal, self._event):
                    self._progress.say(warning)
        return watch

    @property
    def _again(self) -> str:
        return f"syncmill pr {self._watch.run} --watch"

    def _play(self) -> _Ending:
        while True:
            news = self._wait_for_news()
            ending = news if isinstance(news, _Ending) else self._play_round(news)
            if ending:
                return ending

    def _wait_for_news(self) -> Told | _Ending:
        """Look again and again, until there is work to do or the watch is over."""
        head = None
        was_green = False
        self._start_waiting()
        while True:
            told = self._look()
            if isinstance(told, _Ending) or (told.needs_work and not self._is_checkout_busy()):
                return told
            if told.needs_work:
                self._wait_for("the merge or rebase in your checkout to end")
                continue
            if told.pull.head_commit != head:
                head = told.pull.head_commit
                was_green = False
                self._start_waiting()
            pending = [check.name for check in told.checks if check.state == "pending"]
            is_green = bool(told.checks) and not pending
            if is_green and was_green:
                return self._green(told)
            was_green = is_green
            if is_green:
                time.sleep(min(_GREEN_SECONDS, self._limits.interval))
            else:
                self._wait_for(f"{name_some(pending, 5) or 'a first check'} on {head:.12}")

    def _look(self) -> Told | _Ending:
        """Read how the pull request stands. An outage is sat out, and any other refusal has to repeat itself."""
        refusals = 0
        while True:
            try:
                pull = self._rounds.pull_request()
                return self._rounds.look(pull) if pull.state == "open" else _Ending(pull.state)
            except ForgeUnavailable as outage:
                self._wait_for(f"the forge ({outage.cause})", outage.retry_seconds or 0)
            except Problem:
                refusals += 1
                if refusals >= _REFUSALS:
                    raise
                time.sleep(self._pause)

    def _start_waiting(self) -> None:
        # This clock stands still while the machine sleeps.
        self._deadline = time.monotonic() + self._limits.patience * 60
        self._pause = min(_FIRST_PAUSE_SECONDS, self._limits.interval)

    def _wait_for(self, awaited: str, at_least: float = 0) -> None:
        """Pause, each time for longer. Refuse once the patience is used up."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Problem(
                f"it has waited {self._limits.patience:g} minutes for {awaited}", f"`{self._again}` watches it again."
            )
        self._say(f"Waiting for {awaited}.")
        time.sleep(min(max(self._pause, at_least), left))
        self._pause = min(self._pause * 2, self._limits.interval)

    def _is_checkout_busy(self) -> bool:
        """True during a merge or a rebase of the user's, when no run can start."""
        try:
            self._project.checkout.require_no_operation()
        except Problem:
            return True
        return False

    def _green(self, told: Told) -> _Ending:
        passed = sum(check.state == "passed" for check in told.checks)
        if not passed:
            return _Ending("stuck", "all its checks were skipped", f"Look at them. `{self._again}` watches it again.")
        reason = f"{count(passed, 'check')} passed, and no comment is new{told.leaving_out}"
        if self._unchanged:
            reason += f"; the agent answered without a change in run {name_some(self._unchanged)}"
        return _Ending("green", reason, f"Read it at {told.pull.url}, and merge it when you are content.")

    def _play_round(self, told: Told) -> _Ending | None:
        """Have the agent answer the news, and push its result. Return an ending if the watch cannot go on."""
        request = self._within_limits(told)
        number = len(self._watch.rounds) + 1
        self._say(f"Round {number} of {self._limits.rounds}: {told.in_words}.")
        run = self._rounds.start(told, request, self._cluster, self._progress, self._watch.id)
        self._calls += self._project.run_store.calls(run.id)
        self._watch = save_watch(self._project, replace(self._watch, run=run.id, rounds=(*self._watch.rounds, run.id)))
        if run.state == "interrupted":
            raise KeyboardInterrupt
        if run.state == "needs_input":
            return _Ending("stuck", f"the agent asks: {run.question}", f"Answer with `{next_command(run)}`.")
        if run.winner is None:
            reason = f"run {run.id} has no result to push: {run.reason}"
            return _Ending("stuck", reason, f"`syncmill logs {run.id}` shows why.")

        winner = candidate_named(self._project, run.winner)
        if not winner.files and told.failed:
            reason = f"the agent changed nothing for {name_some(check.name for check in told.failed)}"
            return _Ending("stuck", reason, f"`syncmill logs {run.id}` has its reply.")
        if not winner.files:
            self._unchanged.append(run.id)
            return None
        by_hand = f"Read `syncmill diff {run.id}`. If you want it, `syncmill pr {run.id} --watch` goes on."
        if winner.risky:
            risks = name_some(risk.in_words for risk in winner.risky)
            return _Ending("stuck", f"run {run.id} needs your consent for {risks}", by_hand)
        if winner.verdict == "no_worse" and winner.is_unproven:
            return _Ending("stuck", f"the gate is still red after run {run.id}", by_hand)
        published = publish(self._project, self._forge, winner, PullTerms(), self._progress)
        if published.commit is None:
            return _Ending("stuck", f"the branch already had the change of run {run.id}", by_hand)
        self._say(f"Pushed {published.commit:.12}.")
        return None

    def _within_limits(self, told: Told) -> RunRequest:
        """Return the request for one more round, with what is left of the budget. Refuse if there may be none."""
        limits = self._limits
        budget = self._project.settings.budget
        if waiting := self._rounds.unpushed():
            raise Problem(
                f"run {waiting[0].id} goes on with it, and has not been pushed",
                f"Push that with `syncmill pr {waiting[0].id} --watch`, or discard it.",
            )
        most_calls = limits.max_calls or budget.max_calls
        most_cost = limits.max_cost or budget.max_cost_usd
        spent = sum(call.usage.cost_usd or 0.0 for call in self._calls if call.usage)
        calls_left = most_calls - calls_made(self._calls) if most_calls else None
        cost_left = round(most_cost - spent, 8) if most_cost else None
        if len(self._watch.rounds) >= limits.rounds:
            limit = count(limits.rounds, "round")
        elif most_calls and calls_left is not None and calls_left <= 0:
            limit = count(most_calls, "call")
        elif cost_left is not None and cost_left <= 0:
            limit = f"${most_cost:g}"
        else:
            return RunRequest(max_calls=calls_left, max_cost=cost_left)
        raise Problem(
            f"the limit of {limit} is reached, with {told.in_words}",
            f"`syncmill continue {self._watch.run} --from-pr` takes them up.",
        )

    def _say(self, text: str) -> None:
        if text != self._last_said:
            self._progress.say(text)
        self._last_said = text

    def _event(self) -> RunEvent:
        watch = self._watch
        run = self._project.run_store.find(watch.run)
        return replace(
            run_event(self._project, Announcement(run.id, run.state, None)),
            event="green" if watch.state == "green" else "stuck",
            owner=f"watch {watch.id}",
            reason=watch.reason,
            next=f"syncmill logs {watch.id}",
            title=f"syncmill: pull request {watch.number} in {self._project.name} is {watch.state}",
            message=one_line(watch.reason),
        )
