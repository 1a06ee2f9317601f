"""Codex's `rules/*.rules`. They are Starlark, whose calls Python's parser reads; nothing in them is run."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from itertools import product

from syncmill.sync.carry.deny.rules import Denial
from syncmill.sync.carry.dialect import Dialect, NotKept, Original
from syncmill.sync.carry.editing import Copy, CopyEditor, OwnFileEditor, Traces
from syncmill.sync.disk import Unreadable

_PLAIN_WORD = re.compile(r"[\w./:=@%+,-]+", re.ASCII)


class CodexRules(Dialect[Denial]):
    marks_copies = True

    def files(self) -> list[str]:
        return [f"{self.directory}/rules/syncmill.rules"]

    def editor(self, text: str | None, traces: Traces) -> CopyEditor:
        return OwnFileEditor(text)

    def originals(self) -> Iterator[Original[Denial]]:
        for path in self.disk.find(self.directory, "rules/*.rules"):
            if path not in self.files():
                with self.reading(path) as text:
                    statements = _parse(text)
                for statement in statements:
                    yield from _read(statement)

    def copies(self, meaning: Denial) -> list[Copy]:
        meaning.command_pattern()
        words = meaning.prefix.split(" ")
        if not all(map(_PLAIN_WORD.fullmatch, words)):
            raise NotKept("a rule there can only name the plain words that a command starts with")
        return [Copy(f'prefix_rule(pattern = {json.dumps(words)}, decision = "forbidden")')]


def _parse(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff")).body
    except SyntaxError as error:
        raise Unreadable(f"it does not parse (line {error.lineno})") from None
    except (RecursionError, MemoryError):
        raise Unreadable("it is nested too deep") from None


def _read(statement: ast.stmt) -> Iterator[Original[Denial]]:
    """List what a statement forbids. Of the rules that fit a command the strictest wins, so none has exceptions."""
    if not any(isinstance(node, ast.Constant) and node.value == "forbidden" for node in ast.walk(statement)):
        return
    choices = _forbidden_words(statement)
    if not choices:
        yield Original(ast.unparse(statement), None, "only a `prefix_rule` with its words written out travels")
        return
    for words in product(*choices):
        text = " ".join(map(str, words))
        if all(isinstance(word, str) and _PLAIN_WORD.fullmatch(word) for word in words):
            yield Original(text, Denial("Bash", f"{text} *"))
        else:
            yield Original(text, None, "other tools would not read its words as they stand")


def _forbidden_words(statement: ast.stmt) -> list[list[object]]:
    """Give the choices for each word of a plain rule that forbids, or else nothing."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), positional, keywords)):
            arguments: dict[str | None, ast.expr] = dict(zip(("pattern", "decision"), positional, strict=False))
            arguments |= {keyword.arg: keyword.value for keyword in keywords}
        case _:
            return []
    try:
        if ast.literal_eval(arguments["decision"]) != "forbidden":
            return []
        pattern = ast.literal_eval(arguments["pattern"])
    except (KeyError, ValueError, TypeError):
        return []
    return [word if isinstance(word, list) else [word] for word in pattern] if isinstance(pattern, list) else []
