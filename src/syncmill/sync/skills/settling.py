"""Settling a conflict: keeping the user's version or taking the source's, and undoing either."""

import os
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.state.project import open_database
from syncmill.sync.disk import Unreadable
from syncmill.sync.skills.copies import Copy, CopyStep, backup_path, carry_out, giving_back, load_owned, save_owned
from syncmill.sync.skills.layout import Conflict
from syncmill.sync.skills.plan import SkillPlan
from syncmill.sync.tree import fingerprint, read_tree
from syncmill.sync.writer import SyncWriter, writing
from syncmill.system.problem import Problem

Choice = Literal["keep", "take"]

_SEE_CONFLICTS = "`syncmill sync skills sync --dry-run` names each conflict. Nothing was changed."


class Settled(NamedTuple):
    """The paths that a choice was about, as they are shown, and what else there is to say."""

    paths: list[str]
    notices: list[str]
    problems: list[str]


def settle(settings: SyncSettings, choice: Choice, name: str, *, undo: bool, dry_run: bool) -> Settled:
    """Make or undo a choice for the skill, command or subagent of this name, in the chosen tools."""
    database = open_database()
    if dry_run:
        return _Settling(SkillPlan(settings, load_owned(database)), name, writer=None).settle(choice, undo)
    with writing(database) as writer:
        return _Settling(SkillPlan(settings, load_owned(database)), name, writer).settle(choice, undo)


class _Settling:
    """One choice for one name. Without a writer, it only says what it would do."""

    def __init__(self, plan: SkillPlan, name: str, writer: SyncWriter | None) -> None:
        self._plan = plan
        self._owned = plan.owned
        self._name = name
        self._writer = writer
        self._notices: list[str] = []
        self._problems: list[str] = []
        self._conflicts = [
            conflict
            for conflict in plan.conflicts
            if conflict.item.label == name and not plan.chosen.isdisjoint(conflict.tools)
        ]

    def settle(self, choice: Choice, undo: bool) -> Settled:
        if choice == "keep":
            paths = self._keep(undo)
        else:
            steps = self._giving_back() if undo else self._taking()
            if self._writer:
                steps, problems = carry_out(self._writer, self._plan.disk, self._owned, steps)
                self._problems += problems
                for step in steps:
                    if step.saves:
                        backup = self._plan.disk.short(backup_path(self._writer, step.path, step.old))
                        self._notices.append(f"your version is saved in {backup}")
            paths = [step.path for step in steps]
        return Settled([self._plan.disk.short(path) for path in paths], self._notices, self._problems)

    def _keep(self, undo: bool) -> list[str]:
        paths = sorted({conflict.path for conflict in self._conflicts if conflict.is_kept or not undo})
        if not paths:
            cause = f"nothing named {self._name!r} is kept" if undo else f"{self._name!r} has no conflict"
            raise Problem(cause, _SEE_CONFLICTS)
        if undo:
            self._owned.kept.difference_update(paths)
        else:
            self._owned.kept.update(paths)
        if self._writer:
            save_owned(self._writer.database, self._owned)
        return paths

    def _taking(self) -> list[CopyStep]:
        versions = [conflict for conflict in self._conflicts if conflict.path != conflict.item.source]
        if not versions:
            raise Problem(f"no tool has a version of {self._name!r} that the source's could replace", _SEE_CONFLICTS)
        steps = []
        for conflict in versions:
            try:
                steps.append(self._replacement(conflict))
            except Unreadable as fault:
                self._problems.append(f"{self._plan.disk.short(conflict.path)} is left alone: {fault}")
        return steps

    def _replacement(self, conflict: Conflict) -> CopyStep:
        """Return the step that saves and replaces the user's version. Raises Unreadable if it must stay."""
        item, path, tools, _ = conflict
        plan = self._plan
        wanted = item.tree_for(tools)
        if refusal := next((item.refusals[tool] for tool in tools if tool in item.refusals), None):
            raise Unreadable(f"the source's is held back: {refusal}")
        if secret := plan.secrets.in_item(item):
            raise Unreadable(f"the source's is held back: {secret}")
        if os.path.islink(path) or os.path.exists(f"{path}/.git"):
            raise Unreadable("it is a link or a git clone, which is yours to remove")
        if plan.git.access(item, wanted, path, is_ours=False) == "barred":
            raise Unreadable("git can take it, and that repository does not hold the source")
        old = read_tree(plan.disk, path)
        self._owned.kept.discard(path)
        copy = Copy(item.kind, item.root, item.source, (fingerprint(wanted),), adopted=True)
        return CopyStep("update", path, tools, copy, old, wanted, saves=True)

    def _giving_back(self) -> list[CopyStep]:
        plan = self._plan
        steps = []
        for path, backup in self._owned.replaced.items():
            tools = plan.sources.readers_of(path)
            is_named = any(each.endswith(f"/{self._name}") for each in (path, os.path.splitext(path)[0]))
            if not is_named or plan.chosen.isdisjoint(tools):
                continue
            if step := giving_back(plan.disk, self._owned, path, tools):
                steps.append(step)
            else:
                short = plan.disk.short
                self._problems.append(f"{short(path)} has changed since; your earlier version is in {short(backup)}")
        if not (steps or self._problems):
            raise Problem(f"no version of {self._name!r} was replaced", "Nothing was changed.")
        return steps
