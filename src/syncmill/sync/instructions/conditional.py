"""Writing a rule's condition as each tool's front matter."""

import json

from syncmill.sync.records import Rule
from syncmill.sync.targets import RuleStyle


def preamble(style: RuleStyle, rule: Rule) -> str | None:
    """None where the tool cannot say the same, since the rule must never become a wider one."""
    description = json.dumps(rule.description, ensure_ascii=False)
    listed = json.dumps(rule.globs, ensure_ascii=False)
    described = [f"description: {description}"] * bool(rule.description)
    by_description = style in ("cursor", "continue")
    if not (rule.globs or (rule.description and by_description)):
        return None
    lines = {
        "claude": ["paths:", *(f"  - {json.dumps(glob, ensure_ascii=False)}" for glob in rule.globs)],
        # Cursor takes quotes around its globs for a part of them.
        "cursor": [*described, f"globs: {','.join(rule.globs)}".rstrip(), "alwaysApply: false"],
        "continue": [*described, *[f"globs: {listed}"] * bool(rule.globs), "alwaysApply: false"],
        "kiro": ["inclusion: fileMatch", f"fileMatchPattern: {listed[1:-1] if len(rule.globs) == 1 else listed}"],
        "copilot": [f"applyTo: {json.dumps(','.join(rule.globs), ensure_ascii=False)}"],
    }[style]
    return "\n".join(["---", *lines, "---", ""])
