"""The action that publishes a result as a pull request."""

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.model import Candidate, Run
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.own_edits import require_no_overlooked_edits
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import require_text
from syncmill.views.pulls import PullView

_MESSAGE_MAX_KIB = 64
_TITLE_MAX = 245  # forges take 255 characters, with their prefix for a draft


class PublishPull(Action[PullView], frozen=True):
    """Push a result to a branch of the forge and open a pull request, or add to the one that its line of runs has."""

    run: str | None = None
    candidate: str | None = None
    branch: str | None = None
    base: str | None = None
    title: str | None = None
    message: str | None = None
    ready: bool = False
    """Do not open it as a draft."""
    with_commits: bool = False
    """Put the result on the user's HEAD, and so publish their unpushed commits too."""
    skip_gate: bool = False
    allow_risky: bool = False
    dry_run: bool = False

    def perform(self, project: Project, progress: LineProgress) -> PullView:
        # Only this command needs these, and they are slow to import.
        from syncmill.pulls.publish import PullTerms, publish
        from syncmill.trust.forge import open_forge

        self._require_sound_texts()
        candidate = self._find(project)
        forge = open_forge(project)
        terms = PullTerms(**{name: getattr(self, name) for name in PullTerms._fields})
        done = publish(project, forge, candidate, terms, progress)
        return PullView(
            id=candidate.run,
            candidate=candidate.id,
            number=done.link.number,
            url=done.link.url or None,
            created=done.is_new,
            draft=done.is_draft,
            dry_run=self.dry_run,
            repository=forge.push_remote.web_url,
            branch=done.link.branch,
            base=done.link.base,
            commit=done.commit,
            message=done.message,
            own_commits=done.own_commits,
            files=done.size.files,
            added=done.size.added,
            removed=done.size.removed,
            title=done.title,
            body=done.body,
            notes=done.notes,
        )

    def _require_sound_texts(self) -> None:
        if self.message is not None:
            require_text(self.message, "commit message", _MESSAGE_MAX_KIB)
        for what, text in (("title", self.title), ("branch's name", self.branch), ("base's name", self.base)):
            if text is not None:
                require_text(text, what, _MESSAGE_MAX_KIB)
                if len(text) > _TITLE_MAX:
                    raise Problem(f"the {what} is over {_TITLE_MAX} characters", "Shorten it.")

    def _find(self, project: Project) -> Candidate:
        run_name, candidate_name = named_candidate(self.run, self.candidate)
        run = find_run(project, run_name)
        if run.kind.is_review:
            raise Problem(f"run {run.id} is a review", "Name the run whose result you want to publish.")
        if run.state == "running":
            raise Problem(f"run {run.id} is still running", f"`syncmill wait {run.id}` waits for it.")
        if candidate_name is None:
            _require_result(project, run)
        candidate = find_candidate(project, run, candidate_name)
        if not candidate.files and not run.parent:
            raise Problem(f"{candidate.id} changed nothing", "There is nothing to publish.")
        return candidate


def _require_result(project: Project, run: Run) -> None:
    """Refuse a run whose work the user has to name, since it is unfinished, failed or given up."""
    require_no_overlooked_edits(project, run, "pr")
    if run.state == "needs_input":
        raise Problem(
            f"run {run.id} waits for your answer", f'Give it with `syncmill continue {run.id} "your answer"`.'
        )
    if run.state not in ("pending", "applied", "no_changes"):
        changed = [candidate.id for candidate in project.run_store.candidates(run.id) if candidate.files]
        hint = f"`syncmill pr {run.winner or changed[0]}` publishes its work anyway." if changed else ""
        raise Problem(
            f"run {run.id} is {run.state}", hint or f"There is nothing to publish; see `syncmill logs {run.id}`."
        )
