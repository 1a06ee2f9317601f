"""Rules files, and choosing the next step of a conversation from one."""

from __future__ import annotations

import json
import os
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from . import tools
from .wires import WIRES, Answer, Call, Json, Request, Usage

_RULE_KEYS = {"match", "wire", "key", "model", "usage", "steps"}
_STEP_OPTIONS = {
    "write": {"content"},
    "read": set[str](),
    "shell": set[str](),
    "tool": {"input"},
    "reply": set[str](),
    "fail": {"message", "code", "times", "headers", "fields"},
    "sleep": set[str](),
    "hang": set[str](),
}
_TOOL_STEPS = {"write", "read", "shell", "tool"}
_FOREVER = 7 * 24 * 3600.0


@dataclass(frozen=True)
class Rule:
    match: re.Pattern[str]
    wire: str | None
    key: str | None
    model: re.Pattern[str]
    usage: Usage
    steps: list[tuple[str, Json]]  # (kind, the step as written)

    def accepts(self, request: Request, wire: str, key: str) -> bool:
        return (
            self.wire in (None, wire)
            and self.key in (None, key)
            and self.model.search(request.model) is not None
            and self.match.search(request.prompt) is not None
        )


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    code: str | None
    headers: dict[str, str]
    fields: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    rule: int | None
    delay: float
    outcome: Answer | Failure


def _parse_step(step: Json) -> tuple[str, Json]:
    for kind, options in _STEP_OPTIONS.items():
        if kind in step and set(step) <= options | {kind}:
            return kind, step
    raise ValueError(f"not a valid step: {json.dumps(step)}")


def _parse_rule(raw: Json) -> Rule:
    if unknown := set(raw) - _RULE_KEYS:
        raise ValueError(f"unknown keys {sorted(unknown)}")
    if raw.get("wire") not in (None, *(wire.name for wire in WIRES)):
        raise ValueError(f"unknown wire {raw['wire']!r}")
    return Rule(
        match=re.compile(raw.get("match", ""), re.S),
        wire=raw.get("wire"),
        key=raw.get("key"),
        model=re.compile(raw.get("model", "")),
        usage=Usage(**raw.get("usage", {})),
        steps=[_parse_step(step) for step in raw.get("steps", [])],
    )


def load_rules(path: Path) -> list[Rule]:
    """Read a rules file; raises ValueError naming the rule that is wrong."""
    document = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(document, list):
        raise ValueError("expected a JSON list of rules")
    rules = []
    for index, raw in enumerate(document):
        try:
            rules.append(_parse_rule(raw))
        except (AttributeError, TypeError, ValueError, re.error) as error:
            raise ValueError(f"rule {index}: {error}") from error
    return rules


def _fill(value: object, found: re.Match[str] | None) -> object:
    is_group = isinstance(value, str) and re.fullmatch(r"\\\d", value)
    return found.expand(value) if found and is_group else value


def _tool_call(rule: Rule, kind: str, step: Json, request: Request, cwd: str | None) -> Call:
    if kind == "tool":
        found = rule.match.search(request.prompt)
        return Call(step["tool"], {key: _fill(value, found) for key, value in step.get("input", {}).items()})
    if kind == "shell":
        return tools.shell(request, step["shell"])
    path = os.path.join(cwd or "", step[kind])
    if kind == "read":
        return tools.read(request, path)
    return tools.write(request, path, step.get("content", ""))


class Script:
    """Plays rules. Progress is read from the conversation, so concurrent agents can share one."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules = rules
        self._failures: Counter[tuple[int, int, str]] = Counter()
        self._lock = threading.Lock()

    def decide(self, request: Request, wire: str, key: str, cwd: str | None) -> Decision:
        if not key:
            return Decision(None, 0, Failure(401, "No API key was provided.", None, {}))
        for index, rule in enumerate(self._rules):
            if rule.accepts(request, wire, key):
                return Decision(index, *self._play(index, request, key, cwd))
        return Decision(None, 0, Answer(request.model, tools.reply(request, "No rule matched."), Usage()))

    def _play(self, index: int, request: Request, key: str, cwd: str | None) -> tuple[float, Answer | Failure]:
        rule = self._rules[index]
        behind, delay = request.calls_made, 0.0
        for position, (kind, step) in enumerate(rule.steps):
            if behind:
                behind -= kind in _TOOL_STEPS
            elif kind in ("sleep", "hang"):
                delay += step["sleep"] if kind == "sleep" else _FOREVER
            elif kind == "reply":
                reply = step["reply"]
                text = reply if isinstance(reply, str) else json.dumps(reply)
                return delay, Answer(request.model, tools.reply(request, text), rule.usage)
            elif kind == "fail":
                if self._should_fail((index, position, key), step.get("times")):
                    message = step.get("message", f"Scripted HTTP {step['fail']}")
                    headers = step.get("headers", {})
                    return delay, Failure(step["fail"], message, step.get("code"), headers, step.get("fields", {}))
            elif request.tools:  # a request with no tools at all can only be answered in text
                call = _tool_call(rule, kind, step, request, cwd)
                return delay, Answer(request.model, call, rule.usage)
        return delay, Answer(request.model, tools.reply(request, "Done."), rule.usage)

    def _should_fail(self, where: tuple[int, int, str], times: int | None) -> bool:
        with self._lock:
            self._failures[where] += 1
            return times is None or self._failures[where] <= times
