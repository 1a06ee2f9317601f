"""Putting copies into a file, and taking them out without a trace. Each method may raise Unreadable."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct

from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor
from syncmill.sync.editors.settings_file import SettingsFile

Keys = tuple[str, ...]


class Copy(Struct, frozen=True, omit_defaults=True):
    """What stands for a rule or a hook in a tool's file."""

    value: str
    """As JSON, or the lines themselves in a file of ours."""
    keys: Keys = ()
    """The way to the list or table that holds it."""
    member: str = ""
    """Its key in that table. An item of a list has none."""


class Traces(Struct, omit_defaults=True):
    """What was done to a file to make room for copies, and is undone when they have gone."""

    created: bool = False
    made: list[Keys] = []
    """The lists and tables that it did not have, outermost first."""
    spelled_out: list[Keys] = []
    """Where one word, such as "ask", became a table with that word for `*`."""

    def joined(self, other: "Traces") -> "Traces":
        made = list(dict.fromkeys([*self.made, *other.made]))
        spelled_out = list(dict.fromkeys([*self.spelled_out, *other.spelled_out]))
        return Traces(self.created or other.created, made, spelled_out)


class CopyEditor(Protocol):
    """The text of a file that takes copies."""

    def has(self, copy: Copy) -> bool: ...

    def add(self, copies: Sequence[Copy]) -> None: ...

    def remove(self, copy: Copy) -> None: ...

    def finish(self) -> str | None:
        """Return the text, or None if the file is ours and has nothing left."""


class JsonEditor:
    """Edits a settings file of the user's in place, and keeps its traces up to date."""

    def __init__(self, text: str | None, traces: Traces, preamble: str = "{}\n") -> None:
        self._file = SettingsFile(preamble if text is None else text, "jsonc", ())
        self._traces = traces
        self._preamble = preamble

    def _at(self, keys: Keys) -> Any:
        value = self._file.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def has(self, copy: Copy) -> bool:
        holder = self._at(copy.keys)
        if copy.member:
            return isinstance(holder, dict) and holder.get(copy.member) == json.loads(copy.value)
        return isinstance(holder, list) and json.loads(copy.value) in holder

    def add(self, copies: Sequence[Copy]) -> None:
        for keys in dict.fromkeys(copy.keys for copy in copies):
            together = [copy for copy in copies if copy.keys == keys]
            if together[0].member:
                self._make_tables(keys)
                for copy in together:
                    self._file.put((*keys, copy.member), json.loads(copy.value))
            else:
                self._add_items(keys, [json.loads(copy.value) for copy in together])

    def _add_items(self, keys: Keys, items: list[Any]) -> None:
        self._make_tables(keys[:-1])
        if self._at(keys) is None:
            self._make(keys, items)
            return
        for item in items:
            body = jsonc_editor.append_item(self._file.body, keys, item)
            self._file.accept(body, (*keys, len(self._at(keys))), item)

    def _make_tables(self, keys: Keys) -> None:
        for depth in range(len(keys) + 1):
            level = keys[:depth]
            found = self._at(level)
            if found is None:
                self._make(level, {})
            elif isinstance(found, str):
                self._file.put(level, {"*": found})
                self._traces.spelled_out.append(level)

    def _make(self, keys: Keys, value: Any) -> None:
        if keys and keys[-1] in self._at(keys[:-1]):
            raise Unreadable(f"its `{'.'.join(keys)}` is null")
        self._file.put(keys, value)
        if keys not in self._traces.made:
            self._traces.made.append(keys)

    def remove(self, copy: Copy) -> None:
        if copy.member:
            self._file.delete((*copy.keys, copy.member))
            return
        value = json.loads(copy.value)
        index = max(index for index, item in enumerate(self._at(copy.keys)) if item == value)
        self._file.accept(jsonc_editor.delete_item(self._file.body, copy.keys, index), (*copy.keys, index), None)

    def finish(self) -> str | None:
        traces = self._traces
        for keys in sorted({*traces.made, *traces.spelled_out}, key=len, reverse=True):
            found = self._at(keys)
            if keys in traces.made and found in ([], {}):
                self._file.delete(keys)
            elif keys in traces.spelled_out and isinstance(found, dict) and list(found) == ["*"]:
                self._file.put(keys, found["*"])
        traces.made = [keys for keys in traces.made if self._at(keys) is not None]
        traces.spelled_out = [keys for keys in traces.spelled_out if isinstance(self._at(keys), dict)]
        is_bare = self._file.text.split() == self._preamble.split()
        return None if traces.created and is_bare else self._file.text


class OwnFileEditor:
    """Edits a file of ours, with a paragraph for each copy. Whatever else has been written there stays."""

    _HEADER = "# Written by `syncmill sync carry deny`. Keep your own rules in another file, from which they travel.\n"

    def __init__(self, text: str | None) -> None:
        if text is not None and not text.startswith(self._HEADER):
            raise Unreadable("it is not ours")
        self._text = text or self._HEADER

    def has(self, copy: Copy) -> bool:
        return f"\n{copy.value}\n" in self._text

    def add(self, copies: Sequence[Copy]) -> None:
        self._text += "".join(f"\n{copy.value}\n" for copy in copies)

    def remove(self, copy: Copy) -> None:
        whole = f"\n{copy.value}\n"
        before, _, after = self._text.partition(whole)
        # The blank line before it may have been deleted, and then that line end is the previous line's.
        self._text = before + after if before.endswith("\n") else f"{before}\n{after}"

    def finish(self) -> str | None:
        return None if self._text.strip() == self._HEADER.strip() else self._text
