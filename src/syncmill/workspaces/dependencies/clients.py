"""Telling a client that was generated into the dependencies, such as Prisma's, from an edit of them by hand."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.model import GeneratedClient
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex
from syncmill.system.text import path_name
from syncmill.workspaces.dependencies.declarations import is_lock_file

_SCHEMA = regex(r"\.(prisma|zmodel|graphqls?|gql|proto|thrift|avsc|xsd|wsdl|fbs|capnp)$|schema|openapi|swagger")
_CLIENT = regex(r"^\.|client|gen|prisma|proto|schema|stub|api")
_CODE_OR_PROSE = regex(r"\.([cm]?[jt]sx?|pyi?|md|rst)$")
_SEARCHED_BYTES = 4 << 20


class GeneratorSearch:
    """Looks among a candidate's changes for the source of a folder that no installed package owns."""

    def __init__(self, store: Store, trees: Trees, commit: str, changed: Sequence[str]) -> None:
        self._store = store
        self._trees = trees
        self._commit = commit
        self._changed = [path for path in changed if not is_lock_file(path)]

    def explain(self, name: str, label: str, written: Sequence[Path]) -> GeneratedClient | None:
        """Find what the folder of this name was generated from, given the files that were written in it."""
        scripts = self._scripts_that_write(name)
        script_texts = [self._text(script) for script in scripts]
        outputs = [
            path.read_text("utf-8", "surrogateescape")
            for path in written
            if path.is_file() and path.stat().st_size < _SEARCHED_BYTES
        ]
        for path in self._changed:
            is_named_as_a_source = bool(_SCHEMA.search(path.lower()) and (scripts or _CLIENT.search(name.lower())))
            is_read_by_a_script = any(os.path.basename(path) in text for text in script_texts)
            if is_named_as_a_source or is_read_by_a_script or self._is_quoted(path, outputs):
                return GeneratedClient(path_name(label), path_name(path), self._command(name, scripts))
        return None

    def _text(self, path: str) -> str:
        return self._trees.text(self._trees.files(self._commit).get(path))

    def _is_quoted(self, path: str, outputs: Sequence[str]) -> bool:
        """True if the output names a file of data, or holds a copy of it."""
        if _CODE_OR_PROSE.search(path):
            return False
        content = self._text(path).strip()
        return any(os.path.basename(path) in output or (content and content in output) for output in outputs)

    def _scripts_that_write(self, name: str) -> list[str]:
        """List the user's files that spell out the folder's path, which code that only imports it has no need to."""
        pattern = rf"(node_modules|site-packages)[^[:alnum:]]+{re.escape(name.lstrip('.@'))}"
        listed = self._store.git.attempt("grep", "-z", "-l", "-I", "-E", "-e", pattern, self._commit).stdout
        paths = [os.fsdecode(row).partition(":")[2] for row in listed.split(b"\0")[:-1]]
        return [path for path in paths if path not in self._changed and not re.search(r"test|spec|lock|\.md$", path)]

    def _command(self, name: str, scripts: Sequence[str]) -> str:
        """Return the command that generates it, if the project has one."""
        words = [*map(os.path.basename, scripts), f"node_modules/{name}", f"{name.lstrip('.')} generate"]
        with suppress(ValueError, AttributeError, TypeError):
            manifest = json.loads(self._text("package.json").removeprefix("\ufeff"))
            for script, command in manifest.get("scripts", {}).items():
                if "test" not in script and any(word in command for word in words):
                    return f"npm run {script}"
        if name == ".prisma":
            return "npx prisma generate"
        interpreters = {".sh": "sh", ".js": "node", ".mjs": "node", ".cjs": "node", ".py": "python"}
        for script in scripts:
            if "gen" in script and (interpreter := interpreters.get(os.path.splitext(script)[1])):
                return f"{interpreter} {shlex.quote(script)}"
        return ""
