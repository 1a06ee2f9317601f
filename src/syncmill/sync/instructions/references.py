"""Links, imports and variables, rewritten so that they lead to the same place from another agent's file."""

import os
import re
from collections.abc import Callable, Collection
from urllib.parse import unquote

from syncmill.sync.instructions.identity import portable
from syncmill.sync.markdown import with_code_flags
from syncmill.sync.targets import BUILT_IN
from syncmill.system.places import home_directory, is_relocated

_CODE = r"(?P<code>(?P<ticks>`+)[^`\n]{0,2000}(?P=ticks))"
_WORDS = r"\[(?P<words>(?:[^\[\]\n]|\[[^\[\]\n]{0,500}\]){0,500})\]"
_REFERENCE = re.compile(
    "|".join(
        [
            _CODE,
            r"(?P<opening>\]\([ \t]*)(?P<target><[^<>\n]{1,2000}>|[^\s()<>]{1,2000})",
            r"(?P<tag><(?:a|img|source)\b[^<>\n]{0,500}?\b(?:href|src)=[\"'])(?P<attribute>[^\"'\n]{1,2000})",
            r"(?<![\w`\\@.+/-])@(?P<mention>[\w~./-][^\s`]*(?<![.,;:!?)*]))",
        ]
    )
)
_NAMED_LINK = re.compile(rf"{_CODE}|(?<![\w\]\\]){_WORDS}(?:\[(?P<name>[^\[\]\n]{{0,200}})\]|(?![(:\[]))")
_DEFINITION = re.compile(r" {0,3}\[(?!\^)([^\[\]\n]+)\]:[ \t]+(<[^<>\n]+>|\S+)([ \t]+(?:\".*\"|'.*'))?[ \t]*$")
_IMPORT_LINE = re.compile(r"[ \t]*(?:[-*+] )?(?:@[\w~./-][^\s`]*[ \t]*)+$")
_IS_ANCHORED = re.compile(r"[a-zA-Z][\w+.-]*:|[/#~$?{]")
_FILE_NAME = re.compile(r"(?:\.\.?|~)?/.*|.*\.(?:md|mdc|markdown|txt)")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_SET_BY_ONE_TOOL = re.compile(r"(?:CLAUDE|GEMINI|QWEN|CURSOR)_(?:PROJECT|PLUGIN|SKILL|SESSION)_\w+|extensionPath")
_MAY_REFER = re.compile(r"[\[<@$]")


def _tool_directory(variable: str) -> str | None:
    """Return the directory of the tool whose home this variable names."""
    for target in BUILT_IN:
        if variable in target.moved_by:
            moved = "" if is_relocated() else os.environ.get(variable)
            return moved or target.directory.replace("~", home_directory(), 1)
    return None


class References:
    """Rewrites the texts of one file. What cannot be made to lead anywhere is collected in `stranded`.

    With no `resolve_import` the text imports nothing, and keeps its `@` words. A link in a memory is often meant from
    the project's root, so it is rewritten only if its file is beside the memory.
    """

    def __init__(
        self,
        path: str,
        links_from: str,
        body: str,
        secret_lines: Collection[int],
        resolve_import: Callable[[str], str | None] | None,
        *,
        is_memory: bool = False,
    ) -> None:
        self._path = path if os.path.isabs(path) else ""
        self._links_from = links_from
        self._resolve_import = resolve_import
        self._is_memory = is_memory
        self._rewritten: dict[str, str] = {}
        self._definitions: dict[str, str] = {}
        self._used = set[str]()
        self.stranded: dict[str, None] = {}
        if "]:" in body:
            self._read_definitions(body, secret_lines)

    def _read_definitions(self, body: str, secret_lines: Collection[int]) -> None:
        prose = []
        for number, (line, is_code) in enumerate(with_code_flags(body), 1):
            definition = None if is_code or number in secret_lines else _DEFINITION.match(line)
            if definition:
                self._definitions.setdefault(definition[1].lower(), definition[2] + (definition[3] or ""))
            elif not is_code:
                prose.append(line)
        self._used = {_name_in(link) for line in prose for link in _NAMED_LINK.finditer(line)}

    def rewritten(self, text: str) -> str:
        """Return a text as it must read elsewhere. It is empty if it only imports or defines something."""
        if not _MAY_REFER.search(text):
            return text
        if text not in self._rewritten:
            lines = [line if is_code else self._line(line) for line, is_code in with_code_flags(text)]
            kept = "\n".join(line for line in lines if line is not None).strip()
            self._rewritten[text] = _VARIABLE.sub(self._variable, kept)
        return self._rewritten[text]

    def _line(self, line: str) -> str | None:
        if self._resolve_import and _IMPORT_LINE.match(line):
            not_inlined = [word for word in re.findall(r"@(\S+)", line) if not self._resolve_import(word)]
            if all(map(self._is_file_name, not_inlined)):
                return self._in_place_of_imports(line, not_inlined)
        if self._definitions:
            # Two files may define one name, so each link gets its own target.
            definition = _DEFINITION.match(line)
            if definition and definition[1].lower() in self._used:
                return None
            line = _NAMED_LINK.sub(self._inline_link, line)
        return _REFERENCE.sub(self._reference, line)

    def _in_place_of_imports(self, line: str, words: list[str]) -> str | None:
        """Point to the imported files whose text does not travel, or return None if there are none to point to."""
        paths = []
        for word in words:
            path = self._located(word)
            # A hidden file, such as .env, is nothing to send other agents to.
            if os.path.isfile(path) and not os.path.basename(path).startswith("."):
                paths.append(f"`{portable(path, self._links_from)}`")
            else:
                self.stranded[f"@{word}"] = None
        indent_and_bullet = line.partition("@")[0]
        return f"{indent_and_bullet}Read {' and '.join(paths)}." if paths else None

    def _inline_link(self, found: re.Match[str]) -> str:
        target = self._definitions.get(_name_in(found))
        return f"[{found['words']}]({target})" if target else found[0]

    def _reference(self, found: re.Match[str]) -> str:
        if found["target"]:
            target = self._link(found["target"].strip("<>"))
            needs_brackets = found["target"].startswith("<") or " " in target
            return f"{found['opening']}<{target}>" if needs_brackets else found["opening"] + target
        if found["attribute"]:
            return found["tag"] + self._link(found["attribute"])
        word = found["mention"]
        if word and self._resolve_import and os.path.isfile(self._located(word)):
            return "@" + portable(self._located(word), self._links_from)
        return found[0]

    def _link(self, target: str) -> str:
        if self._links_from and target.startswith("mdc:"):  # Cursor's way to start from the project's root
            return target.removeprefix("mdc:")
        if _IS_ANCHORED.match(target):
            return target
        if not self._path:
            self.stranded[target] = None
            return target
        name = re.split(r"[#?]", target)[0]
        path = os.path.normpath(os.path.join(self._directory_with(unquote(name)), name))
        if self._is_memory and not os.path.exists(unquote(path)):
            return target
        closing_slash = "/" if name.endswith("/") else ""
        return portable(path, self._links_from) + closing_slash + target.removeprefix(name)

    def _is_file_name(self, word: str) -> bool:
        return bool(_FILE_NAME.fullmatch(word)) or os.path.isfile(self._located(word))

    def _located(self, word: str) -> str:
        """Return the path that an `@` word names, or nothing if the text is no file's."""
        if not self._path:
            return ""
        if word.startswith("~/"):
            return os.path.normpath(home_directory() + word[1:])
        return os.path.normpath(os.path.join(self._directory_with(word), word))

    def _directory_with(self, name: str) -> str:
        """Choose what a name is relative to. A file that is linked from dotfiles may mean its neighbours there."""
        directory = os.path.dirname(self._path)
        if os.path.exists(os.path.normpath(os.path.join(directory, name))):
            return directory
        real = os.path.dirname(os.path.realpath(self._path))
        return real if os.path.exists(os.path.join(real, name)) else directory

    def _variable(self, found: re.Match[str]) -> str:
        name = found[1] or found[2]
        starts_path = found.string.startswith("/", found.end())
        directory = _tool_directory(name) if starts_path and not self._links_from else None
        if directory:
            # A shell expands no `~` between quotes.
            is_quoted = found.string.endswith('"', 0, found.start())
            return portable(directory).replace("~", "$HOME", 1) if is_quoted else portable(directory)
        if _SET_BY_ONE_TOOL.fullmatch(name):
            self.stranded[found[0]] = None
        return found[0]


def _name_in(link: re.Match[str]) -> str:
    return (link["name"] or link["words"] or "").lower()
