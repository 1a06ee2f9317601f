"""Rules: the files of a rules folder, each loaded always or under a condition."""

from collections.abc import Iterator
from typing import NamedTuple

from syncmill.sync.disk import Unreadable
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.instructions.outputs import condition_text
from syncmill.sync.markdown import front_matter
from syncmill.sync.project.files import File
from syncmill.sync.project.originals import Agreed, Original, agreed, spread
from syncmill.sync.project.plan import ProjectPlan, Subject
from syncmill.sync.project.secrets import without_secrets
from syncmill.sync.project.tools import Place, Tool
from syncmill.sync.records import Rule
from syncmill.sync.targets import RuleStyle


class RuleText(NamedTuple):
    """What a rule says, and when. Without a condition it is always loaded."""

    body: str
    condition: Rule | None


class _Format(NamedTuple):
    style: RuleStyle
    suffix: str = ".md"
    always: str = ""
    """The front matter of a rule that is always loaded."""


_FORMATS = {
    "claude": _Format("claude"),
    "qwen": _Format("claude"),
    "copilot": _Format("copilot", ".instructions.md", '---\napplyTo: "**"\n---\n'),
    "cursor": _Format("cursor", ".mdc", "---\nalwaysApply: true\n---\n"),
    "kiro": _Format("kiro"),
}


def find_rules(plan: ProjectPlan) -> list[Agreed[RuleText]]:
    return list(agreed(plan, _originals(plan)))


def _originals(plan: ProjectPlan) -> Iterator[Original[RuleText]]:
    for place in plan.sources_of("rule"):
        suffix = _FORMATS[place.owner].suffix
        for name, path in plan.files.below(place.path).items():
            if not name.endswith(suffix) or plan.is_copy(path):
                continue
            try:
                rule = _read(plan, path, f"/{place.path}/{name}")
            except Unreadable as fault:
                plan.leave_unread(path, fault)
                continue
            if rule.body:
                meaning = f"(loaded {_when(rule.condition)})\n{rule.body}"
                yield Original(Subject("rule", name.removesuffix(suffix), path), place, meaning, rule)


def _read(plan: ProjectPlan, path: str, found_as: str) -> RuleText:
    text = without_secrets(plan, path, plan.files.text(path))
    _fields, body = front_matter(text)
    # Each entry of a file has the file's condition. The added line makes sure that there is an entry.
    source = read_source(f"{text}\n\nA rule.\n", Context(found_as, path, "rules"), {}, lambda _: None)
    condition = next((entry.rule for entry in source.entries), Rule(path))
    return RuleText(body.strip("\n").rstrip(), condition)


def _when(condition: Rule | None) -> str:
    if condition is None:
        return "always"
    if condition.globs:
        return f"for {', '.join(sorted(condition.globs))}"
    return "by its description" if condition.description else "on request"


def plan_rule(plan: ProjectPlan, rule: Agreed[RuleText], served: set[str]) -> None:
    """Copy a rule to the rules folder of each tool that lacks it, but for those that are `served` its whole text."""
    body, condition = rule.content

    def give(tool: Tool) -> Place | None:
        if tool.name in served:
            return None
        place = tool.rules[0]
        form = _FORMATS[place.owner]
        front = form.always if condition is None else condition_text(form.style, condition)
        if front is None:
            plan.refuse(rule.subject, tool.name, f"it is loaded {_when(condition)}, which has no counterpart")
            return None
        path = f"{place.path}/{rule.subject.name}{form.suffix}"
        text = f"{front}\n{body}\n" if front else f"{body}\n"
        plan.want(rule.subject, path, {path: File(text.encode())})
        return place

    spread(plan, rule, "rule", give)


def pointer_to(rule: Agreed[RuleText]) -> str:
    """Write the list item that tells a model when to read a rule. Nothing, for one that only a person calls up."""
    condition = rule.content.condition
    path = f"`{rule.subject.source}`"
    if condition is None:
        return f"- Before any work, read and follow {path}."
    if condition.globs:
        globs = ", ".join(f"`{glob}`" for glob in condition.globs)
        return f"- Only when you work on files that match {globs}, read and follow {path}."
    if condition.description:
        return f"- Read and follow {path} only where this applies: {condition.description}"
    return ""
