"""What the gate needs to know about imports: who uses a file, and how a test file loads on other code."""

import ast
import os
import re
import warnings


def parse_python(text: str) -> ast.Module | None:
    """Parse a Python file's text, or return None if that cannot be done."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_imported(path: str, code: str) -> bool:
    """True if a line of this code imports a module of that file's name."""
    module = re.escape(os.path.splitext(os.path.basename(path))[0])
    return bool(re.search(rf"^[ \t]*(?:import|from|.{{0,100}}\brequire)\b.{{0,200}}\b{module}\b", code, re.MULTILINE))


def with_optional_imports(text: str, before: str) -> str:
    """Rewrite the imports that are new since `before`, so that a missing name fails only the tests that use it.

    Otherwise one new import would make every test in the file fail on the old code, a bent one too.
    """
    module = parse_python(text)
    if module is None:
        return text
    lines = text.removeprefix("\ufeff").split("\n")
    old_lines = set(before.split("\n"))
    for statement in reversed(module.body):
        if not isinstance(statement, ast.Import | ast.ImportFrom) or statement.end_lineno is None:
            continue
        source = lines[statement.lineno - 1 : statement.end_lineno]
        is_alone = not any(";" in line or "__future__" in line for line in source)
        if is_alone and not old_lines.issuperset(source):
            lines[statement.lineno - 1 : statement.end_lineno] = _one_by_one(statement)
    return "\n".join(lines)


def _one_by_one(statement: ast.Import | ast.ImportFrom) -> list[str]:
    lines = []
    for name in statement.names:
        single: ast.stmt = ast.Import([name])
        if isinstance(statement, ast.ImportFrom):
            single = ast.ImportFrom(statement.module, [name], statement.level)
        lines += ["try:", f"    {ast.unparse(single)}", "except ImportError:", "    pass"]
    return lines
