"""What an apply takes only with the user's consent, and what never goes into a commit."""

import hashlib
import os
from functools import cached_property

from syncmill.gate.risks.copied_secrets import files_that_gain, shaped_secrets, text_of, tokens_in, worth_holding_back
from syncmill.gate.risks.finder import HOLDS_A_SECRET, RiskFinder
from syncmill.model import Candidate, Risk, Run
from syncmill.snapshots.branch import Draft
from syncmill.snapshots.source import hidden_from_status
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system.consent import NeedsConsent, Question, agreed
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask, settings_values
from syncmill.system.text import count, name_some, path_name, printable, without_colors
from syncmill.workspaces.included.included import Included
from syncmill.workspaces.secrets import project_secrets

_RECORD = "risky-files"
_SUBJECT = "changes"


class Approval:
    """Screens one candidate's apply. It looks afresh at what would be written."""

    def __init__(self, project: Project, store: Store, run: Run, candidate: Candidate, *, allow_risky: bool) -> None:
        self._project = project
        self._store = store
        self._run = run
        self._is_by_agents = run.kind.is_agents_work or run.kind.is_review
        self._candidate = candidate
        self._allow_risky = allow_risky
        self._trees = Trees(store)
        self._included = Included(project, ())

    @cached_property
    def _secrets(self) -> set[str]:
        return worth_holding_back(self._project, self._included, self._run.prompt)

    def screened(self, text: str) -> str:
        """Make a task or a reply fit for a commit message."""
        secrets = {*project_secrets(self._project, self._included), *self._secrets, *tokens_in(text)}
        return printable(mask(without_colors(text), secrets))

    def require_for_checkout(self, ours: str, merged: str) -> None:
        """Refuse risky files that the user has not agreed to. A session's checkpoint is the user's own work."""
        if self._is_by_agents and not self._allow_risky:
            self._require_consent(self._risks(ours, merged, self._secrets), merged)

    def require_for_commit(self, draft: Draft) -> None:
        """Refuse a commit with what the user never meant to commit, or with risky files and no consent."""
        hidden = hidden_from_status(self._project.checkout)
        self._require_committable(draft, hidden)
        if self._allow_risky:
            return
        changed = self._trees.changed(draft.before, draft.tip)
        secrets = self._secrets | self._tokens(draft.tip, changed) | self._kept_local(draft, hidden)
        if self._is_by_agents:
            risks = self._risks(draft.before, draft.tip, secrets)
        else:
            holders = files_that_gain(self._store, self._trees, draft.before, draft.tip, secrets, changed)
            risks = tuple(Risk(path_name(path), HOLDS_A_SECRET) for path in holders)
        self._require_consent(risks, draft.tip)

    def _risks(self, old: str, new: str, secrets: set[str]) -> tuple[Risk, ...]:
        """Find a change's risky files, with those that hold a secret which only the run's own shell knew."""
        found = RiskFinder(self._store, self._trees).find(old, new, secrets)
        others = set(map(path_name, self._trees.changed(old, new))) - {risk.path for risk in found}
        return (*found, *(risk for risk in self._candidate.risky if risk.why == HOLDS_A_SECRET and risk.path in others))

    def _require_committable(self, draft: Draft, hidden: set[bytes]) -> None:
        hint = f"No branch was made. `syncmill apply {self._candidate.id}` merges the result into your files instead."
        if unseen := sorted(hidden.intersection(draft.uncommitted)):
            raise Problem(f"the result builds on edits that `git status` does not show: {name_some(unseen)}", hint)
        paths = [os.fsdecode(path) for path in draft.uncommitted]
        secrets = set(self._secrets)
        for path in paths:
            secrets |= shaped_secrets(text_of(self._trees, draft.before, path))
        if holders := files_that_gain(self._store, self._trees, draft.start, draft.before, secrets, paths):
            raise Problem(f"the result builds on uncommitted edits that hold a secret: {name_some(holders)}", hint)

    def _tokens(self, tree: str, paths: list[str]) -> set[str]:
        self._trees.preload(map(self._trees.files(tree).get, paths))
        return {token for path in paths for token in tokens_in(text_of(self._trees, tree, path))}

    def _kept_local(self, draft: Draft, hidden: set[bytes]) -> set[str]:
        """Return the secrets in the edits that the user hides from git, which an agent saw and may have copied."""
        secrets: set[str] = set()
        edited = self._trees.changed(draft.start, self._run.base) if hidden else []
        for path in edited:
            if os.fsencode(path) in hidden:
                text = text_of(self._trees, self._run.base, path)
                secrets |= shaped_secrets(text) | settings_values(os.path.basename(path), text)
        return secrets

    def _require_consent(self, risks: tuple[Risk, ...], tree: str) -> None:
        if not risks:
            return
        # A yes is for these very contents of this candidate.
        names = {risk.path for risk in risks}
        contents = [(path, *blob) for path, blob in self._trees.files(tree).items() if path_name(path) in names]
        terms = ascii((self._candidate.id, self._candidate.commit, risks, contents))
        digest = hashlib.sha256(terms.encode()).hexdigest()
        if digest in agreed(_RECORD).get(_SUBJECT, ()):
            return
        heading = f"{self._candidate.label} changes {count(len(risks), 'risky file')}"
        review = f"`syncmill diff {self._candidate.id}` shows the changes."
        lines = (f"{heading}:", *(f"  {risk.in_words}" for risk in risks), review)
        raise NeedsConsent(
            f"{heading}: {name_some(risk.in_words for risk in risks)}",
            f"Nothing was changed. {review} If you want them, add `--allow-risky`.",
            Question("Apply the result with these files?", lines, _RECORD, {_SUBJECT: digest}),
        )
