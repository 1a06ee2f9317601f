"""Commands and subagents: single files, which `skills/formats` translates."""

import os
from collections.abc import Iterator

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors.settings_file import SettingsFile
from syncmill.sync.project.files import File
from syncmill.sync.project.originals import Agreed, Original, agreed, spread
from syncmill.sync.project.plan import ProjectPlan, Subject
from syncmill.sync.project.secrets import secret_in
from syncmill.sync.project.switches import switch_of
from syncmill.sync.project.tools import Place, Tool, places_of
from syncmill.sync.skills import formats
from syncmill.sync.skills.formats import DefinitionKind, Portable, Untranslatable, Written
from syncmill.sync.skills.formats.write_commands import skill_name
from syncmill.sync.skills.restrictions import USER_ONLY

_LIMITS = ("tools", "disallowedtools", "maxturns")


def plan_definitions(plan: ProjectPlan, kind: DefinitionKind) -> None:
    for item in agreed(plan, _originals(plan, kind)):
        source = item.subject.source
        if secret := secret_in(plan, {source: plan.files.read(source) or File(b"")}):
            plan.notice(f"{item.subject} is not copied: {secret}")
        else:
            _plan_definition(plan, item)


def _format_of(place: Place, kind: DefinitionKind) -> str:
    """Name the format of a folder's files. One with no format of its own takes the plainest of Claude's."""
    owner = "copilot" if place.owner == "vscode" else place.owner
    return owner if formats.suffix(owner, kind) else "claude"


def _holds_skills(place: Place) -> bool:
    return place in places_of("skill")


def commands_by_skill_name(plan: ProjectPlan) -> dict[str, str]:
    """Give the path of each original command, by the name that it has as a skill."""
    paths: dict[str, str] = {}
    for _, subject in _files(plan, "command"):
        paths.setdefault(skill_name(subject.name), subject.source)
    return paths


def _files(plan: ProjectPlan, kind: DefinitionKind) -> Iterator[tuple[Place, Subject]]:
    """List the files that are not copies."""
    for place in plan.sources_of(kind):
        if _holds_skills(place):
            continue
        extension = os.path.splitext(f"name{formats.suffix(_format_of(place, kind), kind)}")[1]
        for name, path in plan.files.below(place.path).items():
            is_readme = os.path.basename(name).lower() == "readme.md"
            if name.endswith(extension) and not is_readme and not plan.is_copy(path):
                yield place, Subject(kind, formats.name_of(name), path)


def _originals(plan: ProjectPlan, kind: DefinitionKind) -> Iterator[Original[Portable]]:
    for place, subject in _files(plan, kind):
        try:
            original = _read(plan, subject, place, kind)
        except Unreadable as fault:
            plan.leave_unread(subject.source, fault)
            continue
        if original.subject.name:
            yield original


def _read(plan: ProjectPlan, subject: Subject, place: Place, kind: DefinitionKind) -> Original[Portable]:
    """Read a definition. Raises Unreadable."""
    text = plan.files.text(subject.source)
    if subject.source.endswith(".toml"):
        SettingsFile(text, "toml", ())  # a slip of the pen is no reason to remove its copies
    try:
        portable = formats.read(_format_of(place, kind), kind, subject.name, text)
    except Untranslatable as why:
        return Original(subject, place, text, refusal=str(why))
    subject = subject._replace(name=portable.name)
    definition = portable.definition
    switch = switch_of(plan, place, subject, portable.name.replace("/", ":"), definition.field("name"))
    if switch.is_off:
        return Original(subject, place, definition.body, refusal=f"it is {switch.how} in {switch.file}")
    if switch.is_user_only:
        definition.fields[USER_ONLY] = ["true"]
    return Original(subject, place, definition.body, portable, is_restricted=_is_limited(portable))


def _is_limited(portable: Portable) -> bool:
    definition = portable.definition
    return portable.kind == "subagent" and any(definition.field(key) not in ("", "*") for key in _LIMITS)


def _plan_definition(plan: ProjectPlan, item: Agreed[Portable]) -> None:
    portable = item.content

    def give(tool: Tool) -> Place | None:
        place = tool.places(portable.kind)[0]
        try:
            written = _written(place, portable)
        except Untranslatable as why:
            plan.refuse(item.subject, tool.name, why)
            return None
        files = {f"{place.path}/{name}": File(text.encode()) for name, text in written.files.items()}
        first = next(iter(files))
        plan.want(item.subject, os.path.dirname(first) if _holds_skills(place) else first, files)
        plan.lose(item.subject, written.left_out)
        return place

    spread(plan, item, portable.kind, give)
    is_in_claudes = any(place.owner == "claude" for place in item.places)
    is_in_cursors = any(place.owner == "cursor" for place in item.places)
    if _is_limited(portable) and plan.writes_for("cursor") and is_in_claudes and not is_in_cursors:
        plan.notice("cursor reads .claude/agents itself, and does not hold a subagent there to its `tools`")


def _written(place: Place, portable: Portable) -> Written:
    """Write a definition for a folder. Raises Untranslatable."""
    if _holds_skills(place):
        return formats.write_as_skill(place.owner, portable)
    form = _format_of(place, portable.kind)
    if form == "claude" and place.owner != "claude" and _is_limited(portable):
        raise Untranslatable("it could not be held to its `tools`")
    return formats.write(form, portable)
