"""Keeping an original's secrets out of its copies."""

import os

from syncmill.sync.project.files import Files
from syncmill.sync.project.plan import ProjectPlan
from syncmill.sync.skills.secrets import is_secret_by_name


def secret_in(plan: ProjectPlan, files: Files) -> str:
    """Say where these files have a secret. Nothing, if they have none."""
    for path, file in files.items():
        # Without its NULs, UTF-16 reads as the other encodings do.
        text = file.content.replace(b"\0", b"").decode(errors="replace")
        if is_secret_by_name(os.path.basename(path).lower(), text):
            return f"{path} is a file for secrets"
        for line, kind in plan.scanner.lines(text).items():
            return f"{path}, line {line}, has a secret ({kind})"
    return ""


def without_secrets(plan: ProjectPlan, path: str, text: str) -> str:
    """Put a pointer to the original in place of each line that has a secret."""
    lines = text.split("\n")
    for number, kind in plan.scanner.lines(text).items():
        if number <= len(lines):
            lines[number - 1] = f"(Line {number} of `{path}` is left out here.)"
            plan.notice(f"{path}, line {number}, has a secret ({kind}), so its copies lack that line")
    return "\n".join(lines)
