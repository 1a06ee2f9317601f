"""Skills: folders with a SKILL.md."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from syncmill.sync.disk import Unreadable
from syncmill.sync.project.definitions import commands_by_skill_name
from syncmill.sync.project.files import File, Files, digest_of
from syncmill.sync.project.originals import Agreed, Original, agreed, spread
from syncmill.sync.project.plan import ProjectPlan, Subject
from syncmill.sync.project.secrets import secret_in
from syncmill.sync.project.switches import switch_of
from syncmill.sync.project.tools import TOOLS, Place, Tool
from syncmill.sync.skills import restrictions, variables
from syncmill.sync.skills.definition import SHELL, Definition
from syncmill.sync.skills.restrictions import CODEX_POLICY, USER_ONLY
from syncmill.sync.tree import Node, Tree

_MAIN = "/SKILL.md"
# Copies lie as deep as the original, so only a link that stays in the tool's own folder goes astray.
_INTO_TOOLS_FOLDER = re.compile(r"\]\((\.\./\.\./(?!\.\./|skills/)[^)\s]*)")


class Skill(NamedTuple):
    """A skill's files, by their paths below its folder with a slash in front, and what restricts its use."""

    files: Files
    limits: list[str]
    is_claudes: bool
    """Its placeholders are meant to be filled in."""

    @property
    def definition(self) -> Definition:
        return Definition.parse(self.files[_MAIN].text)


def plan_skills(plan: ProjectPlan) -> None:
    commands = commands_by_skill_name(plan)
    for skill in agreed(plan, _originals(plan)):
        named = {skill.subject.source + name: file for name, file in skill.content.files.items()}
        if not skill.content.is_claudes and (command := commands.get(skill.subject.name)):
            # It would hide the command, and may be no more than its copy, of which the lock has lost track.
            plan.notice(f"{skill.subject} is not copied: {command} has its name")
        elif secret := secret_in(plan, named):
            plan.notice(f"{skill.subject} is not copied: {secret}")
        else:
            _plan_skill(plan, skill)


def _originals(plan: ProjectPlan) -> Iterator[Original[Skill]]:
    for place in plan.sources_of("skill"):
        found = plan.files.below(place.path)
        folders = [name.removesuffix(_MAIN) for name in found if name.endswith(_MAIN)]
        for folder in folders:
            is_part_of_another = any(folder.startswith(f"{other}/") for other in folders)
            if is_part_of_another or plan.is_copy(found[folder + _MAIN]):
                continue
            source = plan.files.real(f"{place.path}/{folder}") or ""
            paths = {name.removeprefix(folder): path for name, path in found.items() if name.startswith(f"{folder}/")}
            try:
                yield _read(plan, Subject("skill", os.path.basename(folder), source), place, paths)
            except Unreadable as fault:
                plan.leave_unread(source, fault)


def _read(plan: ProjectPlan, subject: Subject, place: Place, paths: dict[str, str]) -> Original[Skill]:
    """Read a skill. Raises Unreadable."""
    files = {name: plan.files.read(path) or File(b"") for name, path in paths.items()}
    definition = Definition.parse(files[_MAIN].text)
    limits = restrictions.restrictions_of(definition)
    switch = switch_of(plan, place, subject, subject.name, definition.field("name"))
    if USER_ONLY not in limits and (switch.is_user_only or restrictions.codex_forbids_model(_tree(files))):
        limits.append(USER_ONLY)

    lines = [definition.field("description"), definition.body]
    for name, file in files.items():
        if name not in (_MAIN, CODEX_POLICY):
            lines.append(f"({name[1:]}, with the digest {digest_of({name: File(file.content)})})")
    meaning = "\n".join(lines)
    if switch.is_off:
        return Original(subject, place, meaning, refusal=f"it is {switch.how} in {switch.file}")
    skill = Skill(files, limits, is_claudes=place.owner == "claude")
    return Original(subject, place, meaning, skill, is_restricted=bool(limits))


def _tree(files: Files) -> Tree:
    return {"": Node("directory")} | {name: Node("file", 0, file.content) for name, file in files.items()}


def _plan_skill(plan: ProjectPlan, skill: Agreed[Skill]) -> None:
    limits = skill.content.limits
    reading = {tool.name for tool in TOOLS if skill.reaches(tool, "skill")}

    def why_not(tool: str) -> str | None:
        unfilled = skill.content.is_claudes and variables.why_unfilled(tool, skill.content.definition)
        is_new_to_claude = tool == "claude" and not skill.content.is_claudes
        unsafe = is_new_to_claude and restrictions.why_unsafe_in_claude(skill.content.definition)
        return restrictions.why_unheld(tool, limits) or unfilled or unsafe or None

    def is_safe(place: Place) -> bool:
        """Whether a copy there would be kept from each tool that should not have the skill."""
        new_readers = [tool.name for tool in TOOLS if place in tool.skills and tool.name not in reading]
        return not any(why_not(reader) for reader in new_readers if reader not in plan.new.choices.skip)

    def give(tool: Tool) -> Place | None:
        why = why_not(tool.name)
        place = next(filter(is_safe, tool.skills), None)
        if why or place is None:
            plan.refuse(skill.subject, tool.name, why or "other tools read its folder, and would ignore its limits")
            return None
        path = f"{place.path}/{skill.subject.name}"
        try:
            files = _written(skill, place)
        except Unreadable as fault:
            plan.refuse(skill.subject, tool.name, fault)
            return None
        plan.want(skill.subject, path, {path + name: file for name, file in files.items()})
        return place

    spread(plan, skill, "skill", give)
    is_copied = any(copy.subject == skill.subject for copy in plan.file_copies.values())
    if is_copied and (found := _INTO_TOOLS_FOLDER.search(skill.content.definition.body)):
        plan.notice(f"{skill.subject} links to {found[1]}, which is not beside its copies")


def _written(skill: Agreed[Skill], place: Place) -> Files:
    """Write a skill for the tools that read a folder. Raises Unreadable."""
    files = dict(skill.content.files)
    limits = skill.content.limits
    text = restrictions.with_flags(files[_MAIN].text, limits)
    if skill.content.is_claudes:
        # A tool runs at the root, and the original is in every clone.
        text = variables.filled_in(text, skill.subject.source)
    elif place.owner == "claude":
        if found := SHELL.search(text):
            raise Unreadable(f"its {found[0]} is plain text, which claude would run")
        # Claude would use these tools without asking, and the team has agreed to that only for its own skills.
        text = restrictions.without_field(text, "allowed-tools")
    files[_MAIN] = File(text.encode())
    if USER_ONLY in limits and place.owner in ("", "codex"):
        files[CODEX_POLICY] = File(restrictions.with_codex_policy(_tree(files))[CODEX_POLICY].data)
    return files
