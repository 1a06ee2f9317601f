"""Keeping secrets and this machine's paths out of what is published."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from syncmill.gate.risks.copied_secrets import files_that_gain, shaped_secrets, text_of, tokens_in, worth_holding_back
from syncmill.gate.risks.finder import HOLDS_A_SECRET
from syncmill.model import Candidate, Run
from syncmill.runs.approval import Approval
from syncmill.runs.screen import Screen
from syncmill.snapshots.branch import Draft
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project, open_home
from syncmill.system.consent import NeedsConsent
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask, settings_values
from syncmill.system.text import name_some, one_line
from syncmill.workspaces.included.included import Included
from syncmill.workspaces.included.inclusions import read_text
from syncmill.workspaces.location import places_root

_DOTENV_FILES = (".env*", "*/.env*", "*/*/.env*")
_SAMPLES = (".example", ".sample", ".template", ".dist")
# A shorter value, such as `postgres`, is as likely to be a word of the project's.
_SHORTEST_SECRET = 10


class LeakCheck:
    """Screens the text that goes with one candidate, and refuses files that must not leave the machine."""

    def __init__(self, project: Project, store: Store, run: Run, candidate: Candidate, *, allow_risky: bool) -> None:
        self._project = project
        self._store = store
        self._trees = Trees(store)
        self._candidate = candidate
        self._allow_risky = allow_risky
        self._approval = Approval(project, store, run, candidate, allow_risky=allow_risky)
        checkouts = {run.checkout, *map(str, project.checkouts)}
        self._screen = Screen(project, checkouts, is_remote=run.is_remote)
        self._in_dotenv = _dotenv_secrets(project.checkout.root)
        self._secrets = worth_holding_back(project, Included(project, ()), run.prompt) | self._in_dotenv
        folders = map(str, (Path.home(), open_home(), places_root(project), *checkouts))
        # A name as short as `/root` or `/app` is in many a Dockerfile, and tells nothing of a person.
        self._paths = {path for folder in folders for path in (folder, os.path.realpath(folder)) if path.count("/") > 1}

    def screened(self, text: str) -> str:
        return self._screen(self._approval.screened(mask(text, self._in_dotenv, keep_lines=True)))

    def require_no_copies(self, copies: Mapping[str, str]) -> None:
        """Refuse a result that has the user's unpublished work under another file's name."""
        if copies and not self._allow_risky:
            places = name_some([f"{one_line(source)} into {one_line(path)}" for path, source in copies.items()], 3)
            raise Problem(
                f"the result copies your unpublished work from {places}",
                f"Nothing was published. {self._cure} If it is meant to be there, add `--allow-risky`.",
            )

    @property
    def _cure(self) -> str:
        return f'`syncmill continue {self._candidate.run} "Take it out"` has the agent remove it.'

    def require_clean_result(self, start: str, tip: str) -> None:
        """Refuse a change that would leak something, or that has risky files and no consent."""
        self._require_no_leak("the result", start, tip, self._cure)
        try:
            self._approval.require_for_commit(Draft(start, [], start, tip))
        except NeedsConsent as refusal:
            # Unlike an apply, a push cannot be taken back, so a keystroke is not enough for a secret.
            if HOLDS_A_SECRET in refusal.cause:
                raise Problem(refusal.cause, refusal.hint) from None
            question = replace(refusal.question, text="Publish the result with these files?")
            raise NeedsConsent(refusal.cause, refusal.hint, question) from None

    def require_clean_commits(self, commits: Sequence[str]) -> None:
        """Refuse if one of the user's commits would leak something, even if a later one takes it out."""
        git = Git(self._project.checkout.root)
        for commit in commits:
            what = f"your commit {commit[:10]}"
            cure = "Take it out of that commit, as with `git rebase -i`."
            parent = git.resolve(f"{commit}^") or self._store.git.line("mktree")
            self._require_no_leak(what, parent, commit, cure)
            message = git.line("log", "-1", "--no-show-signature", "--format=%B", commit)
            if tokens_in(message) or any(secret in message for secret in self._secrets):
                raise Problem(f"the message of {what} holds a secret", f"Nothing was published. {cure}")
            if not self._allow_risky and any(path in message for path in self._paths):
                raise Problem(
                    f"the message of {what} holds a path of this machine",
                    f"Nothing was published. {cure} If it is meant to be there, add `--allow-risky`.",
                )

    def _require_no_leak(self, what: str, old: str, new: str, cure: str) -> None:
        changed = self._trees.changed(old, new)

        def refuse(texts: Collection[str], kind: str, advice: str = "") -> None:
            if holders := files_that_gain(self._store, self._trees, old, new, texts, changed):
                raise Problem(f"{what} puts {kind} into {name_some(holders)}", f"Nothing was published. {cure}{advice}")

        refuse(self._secrets, "a secret of yours")
        if self._allow_risky:
            return
        self._trees.preload(map(self._trees.files(new).get, changed))
        tokens = {token for path in changed for token in tokens_in(text_of(self._trees, new, path))}
        refuse(tokens, "what looks like a secret", " If it is a dummy, add `--allow-risky`.")
        refuse(self._paths, "a path of this machine", " If it is meant to be there, add `--allow-risky`.")


def _dotenv_secrets(root: Path) -> set[str]:
    """Return the secrets of the ignored .env files. An agent can come by one that no workspace was given."""
    secrets: set[str] = set()
    for path in (path for pattern in _DOTENV_FILES for path in root.glob(pattern)):
        name = path.relative_to(root)
        if path.suffix in _SAMPLES or "node_modules" in name.parts:
            continue
        # One at a time, since git gives up at the first path that is in a submodule or behind a link.
        if Git(root).attempt("check-ignore", "-q", "--", str(name)).returncode == 0:
            text = read_text(path) or ""
            secrets |= settings_values(".env", text) | shaped_secrets(text)
    return {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
