"""Settling a conflict: keeping the user's version or taking the source's, and undoing either."""

import os
from contextlib import nullcontext
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.state.project import open_database
from syncmill.sync.disk import Unreadable
from syncmill.sync.skills.copies import (
    Copy,
    CopyStep,
    OwnedCopies,
    backup_path,
    carry_out,
    giving_back,
    load_owned,
    save_owned,
)
from syncmill.sync.skills.folders import KINDS
from syncmill.sync.skills.formats import name_of
from syncmill.sync.skills.layout import Conflict
from syncmill.sync.skills.origins import origin_key
from syncmill.sync.skills.plan import SkillPlan
from syncmill.sync.skills.versions import Version
from syncmill.sync.targets import named
from syncmill.sync.tree import fingerprint, read_tree
from syncmill.sync.writer import SyncWriter, writing
from syncmill.system.problem import Problem

Choice = Literal["keep", "take"]

EVERY_NAME = "*"

_SEE_CONFLICTS = "`syncmill sync skills sync --dry-run` names each conflict. Nothing was changed."


class Settled(NamedTuple):
    """The paths that a choice was about, as they are shown, and what else there is to say."""

    paths: list[str]
    notices: list[str]
    problems: list[str]


def settle(
    settings: SyncSettings, choice: Choice, name: str, *, undo: bool, dry_run: bool, from_tool: str | None = None
) -> Settled:
    """Make or undo a choice for the skill, command or subagent of this name, in the chosen tools.

    With `from_tool`, that tool's version becomes the source first.
    """
    database = open_database()
    with nullcontext() if dry_run else writing(database) as writer:
        plan = SkillPlan(settings, load_owned(database))
        is_changed = False
        if choice == "take" and not undo:
            owned = load_owned(database)
            is_changed = _welcome_back(plan, owned, name)
            if from_tool:
                [tool] = named(settings, [from_tool])
                _make_source(plan, owned, name, tool)
                is_changed = True
            if is_changed:
                plan = SkillPlan(settings, owned)
        return _Settling(plan, name, writer, is_changed=is_changed).settle(choice, undo)


def _versions(plan: SkillPlan, name: str) -> list[Version]:
    versions = plan.origins.versions if plan.origins else {}
    return [version for kind in KINDS for version in versions.get(origin_key(kind, name), ())]


def _welcome_back(plan: SkillPlan, owned: OwnedCopies, name: str) -> bool:
    """Forget that the user deleted copies from the chosen tools, and return whether they had."""
    had_deleted = False
    for version in _versions(plan, name):
        tools = plan.owned.declined.get(version.path, set())
        if not tools.isdisjoint(plan.chosen):
            had_deleted = True
            owned.declined[version.path] = tools - plan.chosen
            for path, copy in list(owned.copies.items()):
                if copy.source == version.path and not os.path.lexists(path):
                    del owned.copies[path]
    return had_deleted


def _make_source(plan: SkillPlan, owned: OwnedCopies, name: str, tool: str) -> None:
    """Record a tool's version as the source of its name. Raises Problem if it cannot be one."""
    versions = _versions(plan, name)
    disputed = {conflict.path for conflict in plan.conflicts}
    found = [version for version in versions if tool in version.root.tools]
    if not found:
        raise Problem(f"{tool} has no version of {name!r} that could be the source", _SEE_CONFLICTS)
    # A tool may read several folders. What is in dispute or has no source is likelier to be meant than our copy.
    version = min(found, key=lambda version: (version.path not in disputed, version.path in plan.owned.copies))
    why = version.unreadable or version.untranslatable
    if not version.root.is_source:
        why = "`sync.skills_from` leaves its folder out"
    if why:
        raise Problem(f"{plan.disk.short(version.path)} cannot be the source: {why}", "Nothing was changed.")
    others = [other.path for other in versions if other.root.kind == version.root.kind and other is not version]
    owned.origins[origin_key(version.root.kind, name)] = [version.path, *others]
    owned.copies.pop(version.path, None)
    owned.replaced.pop(version.path, None)
    owned.kept.discard(version.path)


class _Settling:
    """One choice for one name. Without a writer, it only says what it would do."""

    def __init__(self, plan: SkillPlan, name: str, writer: SyncWriter | None, *, is_changed: bool) -> None:
        """`is_changed` says that the plan has a new source for the name, or more tools to give it to."""
        self._is_changed = is_changed
        self._plan = plan
        self._owned = plan.owned
        self._name = name
        self._writer = writer
        self._notices: list[str] = []
        self._problems: list[str] = []
        self._conflicts = [
            conflict
            for conflict in plan.conflicts
            if name in (conflict.item.label, EVERY_NAME) and not plan.chosen.isdisjoint(conflict.tools)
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
        if not (versions or self._is_changed):
            raise Problem(f"no tool has a version of {self._name!r} that the source's could replace", _SEE_CONFLICTS)
        steps = []
        if self._is_changed:
            sources = {version.path for version in _versions(self._plan, self._name)}
            steps = [step for step in self._plan.steps if step.copy.source in sources and step.action != "remove"]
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
        named_paths = {version.path for version in _versions(plan, self._name)}
        steps = []
        for path, backup in self._owned.replaced.items():
            tools = plan.sources.folders.readers_of(path)
            is_named = path in named_paths or name_of(path).endswith(f"/{self._name}")
            if not (is_named or self._name == EVERY_NAME) or plan.chosen.isdisjoint(tools):
                continue
            if step := giving_back(plan.disk, self._owned, path, tools):
                steps.append(step)
            else:
                short = plan.disk.short
                self._problems.append(f"{short(path)} has changed since; your earlier version is in {short(backup)}")
        if not (steps or self._problems):
            raise Problem(f"no version of {self._name!r} was replaced", "Nothing was changed.")
        return steps
