"""The `hooks` of Claude Code, Codex, Gemini CLI and Qwen Code: by event, a list of groups that share a matcher."""

import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from syncmill.sync.carry.dialect import Dialect, NotKept, Original
from syncmill.sync.carry.editing import Copy
from syncmill.sync.carry.hooks.codex_trust import state_key, trusted_hash
from syncmill.sync.carry.hooks.contracts import EVENTS, GEMINI_EVENTS, TOOL_EVENTS, TOOL_NAMES, require_same_meaning
from syncmill.sync.carry.hooks.scripts import hook_text
from syncmill.sync.disk import Unreadable
from syncmill.sync.hooks.snippets import MARK
from syncmill.sync.targets import HOOKS

COPY_MARK = "# syncmill copy"
"""Ends the command of each copy, so that none is taken for the user's, even where the record is lost."""

_PLAIN_KEYS = {"type", "command", "timeout", "name", "description", "statusMessage"}
_DEFAULT_SECONDS = {"claude": 600, "codex": 600, "gemini": 60, "qwen": 60}
_QWEN_MILLISECONDS_FROM = 1000
_MATCHED_VALUES = {
    "SessionStart": ("startup", "resume", "clear", "compact"),
    "SessionEnd": ("clear", "logout", "prompt_input_exit", "other"),
    "Notification": ("permission_prompt", "idle_prompt", "auth_success"),
}
_GONE_TOOLS = ("MultiEdit",)


@dataclass(frozen=True)
class UserHook:
    """A command that runs at an event. Two are the same if those and what they match are."""

    event: str
    command: str
    matches: tuple[str, ...]
    """The tools or causes that it is for, by Claude Code's names. Nothing stands for all."""
    source: str = field(compare=False)
    seconds: float = field(compare=False)
    text: str = field(compare=False)
    """The command with its scripts."""


class _Listed(NamedTuple):
    """A hook as a tool's file has it."""

    event: str
    matcher: object
    handler: dict[str, Any]
    place: str
    """The places of its group in the event's list, and of itself in that group, such as `0:1`."""


class HookSettings(Dialect[UserHook]):
    marks_copies = True

    def files(self) -> list[str]:
        return [f"{self.directory}/{HOOKS[self.tool].file}"]

    def _handlers(self) -> Iterator[_Listed]:
        [path] = self.files()
        for event, groups in (self.setting(path, ["hooks"], dict) or {}).items():
            if event in ("enabled", "disabled", "notifications"):  # switches, where Gemini once had them
                continue
            try:
                for group_place, group in enumerate(groups):
                    for place, handler in enumerate(group["hooks"]):
                        yield _Listed(event, group.get("matcher"), dict(handler), f"{group_place}:{place}")
                is_usual = isinstance(groups, list)
            except (TypeError, KeyError, ValueError):
                is_usual = False
            if not is_usual:
                raise Unreadable(f"{self.disk.short(path)} is left alone: its `hooks.{event}` is not in the usual form")

    def originals(self) -> Iterator[Original[UserHook]]:
        for listed in self._handlers():
            event = listed.event
            matcher = str(listed.matcher or "")
            handler = listed.handler
            command = str(handler.get("command") or "")
            if any(sign in command for sign in (MARK, COPY_MARK, "syncmill sync", "agent-sync")):
                continue
            title = f"{event}({matcher})" if matcher else event
            text = f"{title}: {command or handler.get('type')}"
            try:
                hook = self._read(event, matcher, handler)
                if self._is_off(listed):
                    raise NotKept("it is switched off, or not trusted as it now stands")
                yield Original(text, hook)
            except NotKept as obstacle:
                yield Original(text, None, str(obstacle))

    def _is_off(self, listed: _Listed) -> bool:
        [path] = self.files()
        switched_off = self.setting(path, ("hooksConfig", "disabled"), list) or ()
        return self._are_all_off() or listed.handler.get("name", listed.handler["command"]) in switched_off

    def _are_all_off(self) -> bool:
        [path] = self.files()
        return bool(self.setting(path, ["disableAllHooks"])) or self.setting(path, ("hooksConfig", "enabled")) is False

    def _read(self, own_event: str, matcher: str, handler: dict[str, Any]) -> UserHook:
        event = next((event for event in EVENTS if self._event_name(event) == own_event), None)
        if event is None:
            raise NotKept("no other tool is known to have this event with the same meaning")
        command = handler.get("command")
        if handler.get("type") != "command" or not isinstance(command, str):
            raise NotKept("only a hook that runs a command travels")
        for key, value in handler.items():
            if value and key not in _PLAIN_KEYS:
                raise NotKept(f"other tools would not keep its `{key}`")
        matches = self._matches(event, matcher)
        return UserHook(event, command, matches, self.tool, self._seconds(handler), hook_text(self.disk, command))

    def _event_name(self, event: str) -> str:
        return GEMINI_EVENTS.get(event, event) if self.tool == "gemini" else event

    def _matches(self, event: str, matcher: str) -> tuple[str, ...]:
        names = [name.strip() for name in matcher.strip("^$()").split("|") if name not in _GONE_TOOLS]
        if event in TOOL_EVENTS:
            known = {own: name for name, own in TOOL_NAMES[self.tool].items()}
            known |= {name: name for name in known.values() if self.tool == "qwen"}
        elif event not in _MATCHED_VALUES or matcher in ("", "*", ".*"):
            return ()
        else:
            known = {value: value for value in _MATCHED_VALUES[event]}
        if not names or not all(name in known for name in names):
            raise NotKept("its matcher takes in what other agents lack, or describe in another way")
        return tuple(sorted({known[name] for name in names}))

    def _seconds(self, handler: dict[str, Any]) -> float:
        timeout = handler.get("timeout")
        if not isinstance(timeout, int | float) or not 0 < timeout < 10**9:
            return _DEFAULT_SECONDS[self.tool]
        return timeout / 1000 if self._counts_milliseconds(timeout) else timeout

    def _counts_milliseconds(self, timeout: float) -> bool:
        return self.tool == "gemini" or (self.tool == "qwen" and timeout >= _QWEN_MILLISECONDS_FROM)

    def copies(self, meaning: UserHook) -> list[Copy]:
        group: dict[str, Any] = {"matcher": self._matcher(meaning)} if meaning.matches else {}
        require_same_meaning(meaning.event, meaning.text, meaning.source, self.tool)
        if self.tool in ("gemini", "qwen") and re.search(r"\$\{\w+:-", meaning.command):
            raise NotKept("its `${NAME:-default}` would be filled in when the settings are loaded")
        separator = "\n" if "\n" in meaning.command else " "
        handler: dict[str, Any] = {"type": "command", "command": f"{meaning.command}{separator}{COPY_MARK}"}
        seconds = math.ceil(meaning.seconds)
        if seconds != _DEFAULT_SECONDS[self.tool]:
            handler["timeout"] = seconds * 1000 if self._counts_milliseconds(seconds) else seconds
        copy = Copy(json.dumps(group | {"hooks": [handler]}), ("hooks", self._event_name(meaning.event)))
        self._require_no_twin(meaning, copy)
        return [copy]

    def _matcher(self, hook: UserHook) -> str:
        if hook.event not in TOOL_EVENTS:
            return "|".join(hook.matches)
        if not all(name in TOOL_NAMES[self.tool] for name in hook.matches):
            raise NotKept("an edit is described to a hook in another way there")
        names = "|".join(TOOL_NAMES[self.tool][name] for name in hook.matches)
        # Claude Code compares plain names whole. The others may search for them in a longer name.
        return names if self.tool == "claude" else f"^({names})$"

    def _require_no_twin(self, hook: UserHook, copy: Copy) -> None:
        """Raise NotKept if the command would run twice: the user has it here too, or has edited our copy."""
        [path] = self.files()
        intact = [copy.value, *(ours.value for ours in self.our_copies(path))]
        for group in self.setting(path, copy.keys, list) or ():
            if any(group == json.loads(value) for value in intact):
                continue
            for handler in group["hooks"]:
                if str(handler.get("command")).removesuffix(COPY_MARK).strip() == hook.command.strip():
                    raise NotKept("you have a version of your own there")

    def weak_spots(self, copies: Sequence[Copy]) -> list[str]:
        return ["its hooks are switched off"] if copies and self._are_all_off() else []


class CodexHooks(HookSettings):
    notice = "codex skips a new or moved hook, without a word, until you trust it: start codex and type /hooks"

    def _is_off(self, listed: _Listed) -> bool:
        """True unless Codex would run it: a hook that is new, changed or moved must not start to run elsewhere."""
        states = self.setting(f"{self.directory}/config.toml", ("hooks", "state"), dict) or {}
        current = trusted_hash(listed.event, listed.matcher, listed.handler)
        [path] = self.files()
        for spelling in (path, os.path.realpath(path), f"{os.path.realpath(self.directory)}/hooks.json"):
            state = states.get(state_key(spelling, listed.event, listed.place))
            if isinstance(state, dict):
                return state.get("enabled") is False or state.get("trusted_hash") != current
        return True
