"""What holds for originals of every kind: finding those that disagree, and the tools that still need a copy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from syncmill.sync.project.differences import versions
from syncmill.sync.project.plan import Conflict, ProjectPlan, Subject
from syncmill.sync.project.tools import Kind, Place, Tool

Content = TypeVar("Content")


@dataclass
class Original(Generic[Content]):
    """A rule, a server, a skill, a command or a subagent, as one tool's file has it."""

    subject: Subject
    place: Place
    meaning: str
    """Equal for originals that agree, whatever their formats."""
    content: Content | None = None
    refusal: str = ""
    """Why it cannot be copied, if it has no content."""
    is_restricted: bool = False
    shown: str = ""
    """What to show in place of the meaning, if that may hold a secret."""


@dataclass
class Agreed(Generic[Content]):
    """Something on which all its originals agree."""

    subject: Subject
    content: Content
    places: set[Place]
    """Where it is already, or is planned to be."""
    originals: list[Original[Content]]

    def reaches(self, tool: Tool, kind: Kind) -> bool:
        return not self.places.isdisjoint(tool.places(kind))


def agreed(plan: ProjectPlan, originals: Iterable[Original[Content]]) -> Iterator[Agreed[Content]]:
    """Group the originals by name. Yield those that can be copied, and report the rest."""
    by_name: dict[str, list[Original[Content]]] = {}
    left = set(map(_flat, plan.new.choices.leave))
    for original in originals:
        name = _flat(original.subject.name)
        if name not in left:
            by_name.setdefault(name, []).append(original)
    for group in by_name.values():
        # A file that several tools reach through links is read in the format of the first.
        by_source: dict[str, Original[Content]] = {}
        for original in group:
            by_source.setdefault(original.subject.source, original)
        distinct = list(by_source.values())
        first = next((original for original in distinct if original.is_restricted), distinct[0])
        refused = [original for original in distinct if original.content is None]
        if len(refused) < len(distinct) and len({original.meaning for original in distinct}) > 1:
            _report_disagreement(plan, distinct)
        elif refused:
            plan.notice(f"{first.subject} stays in {refused[0].subject.source}: {refused[0].refusal}")
        elif first.content is not None:
            yield Agreed(first.subject, first.content, {original.place for original in group}, distinct)


def _flat(name: str) -> str:
    """Spell a name as a tool with no folders does, so that `git/fix` and `git-fix` are known for one."""
    return name.replace("/", "-")


def _report_disagreement(plan: ProjectPlan, originals: Sequence[Original[Content]]) -> None:
    subject = originals[0].subject
    plan.undecided_names.update((subject.kind, original.subject.name) for original in originals)
    texts = {original.subject.source: original.shown or original.meaning for original in originals}
    cure = f"make them agree, delete all but one, or keep them apart with `--leave {subject.name}`"
    plan.conflicts.append(Conflict(f"the tools disagree about {subject}; {cure}", versions(plan.scanner, texts)))


def spread(plan: ProjectPlan, item: Agreed[Content], kind: Kind, give: Callable[[Tool], Place | None]) -> None:
    """Call `give` for each tool that does not read the item yet. It returns the place of any copy."""
    for tool in plan.tools:
        if tool.places(kind) and not item.reaches(tool, kind) and (place := give(tool)):
            item.places.add(place)
