"""A run as spans. Each attribute is named here, and a cause is a parent or a link, never a matter of timing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from syncmill.model import Call, Candidate, Preflight, Run, ToolUse, all_passed
from syncmill.runs.reports.envelope import plain_name
from syncmill.runs.reports.timeline import GateRun, Invocation, gate_runs, invocation_at, invocations
from syncmill.state.run_store import RunStore

Attributes = dict[str, str | int | float | bool | None]

_MCP_TOOL = re.compile(r"mcp__([\w.-]+?)__([\w.-]+)")


@dataclass(eq=False)
class Span:
    key: str
    """Unique in its invocation, and the same whenever the spans are derived again."""
    name: str
    kind: str
    started: float
    ended: float
    invocation: int
    attributes: Attributes = field(default_factory=dict)
    error: str | None = None
    """One of a few fixed words."""
    parent: "Span | None" = None
    links: Sequence["Span"] = ()


class Spans:
    def __init__(self, run_store: RunStore, run: Run, tool_names: Mapping[str, str]) -> None:
        self._run, self._tool_names = run, tool_names
        self._events, self._calls = run_store.events(run.id), run_store.calls(run.id)
        self._candidates = run_store.candidates(run.id)
        self._spells = invocations(run_store, run)
        self._outcomes: dict[str, Sequence[Span]] = {}
        """For each candidate, the spans in which its work ended."""

    def __iter__(self) -> Iterator[Span]:
        for spell in self._spells:
            yield from self._root(spell)
        consulted = [call for call in self._calls if not call.candidate]
        plans: list[Span] = []
        for call in (call for call in consulted if call.step != "judge"):
            span, *tools = self._call(call, "plan", plans)
            plans = [span]
            yield from (span, *tools)
        for candidate in self._candidates:
            yield from self._attempt(candidate, plans)
        judged = self._of(self._run.evidence.contenders if self._run.evidence else [])
        judges = []
        for call in (call for call in consulted if call.step == "judge"):
            span, *tools = self._call(call, "judge", judged)
            judges.append(span)
            yield from (span, *tools)
        if winner := self._run.winner:
            last = self._spells[-1]
            causes = [*dict.fromkeys([*judged, *self._of([winner]), *judges])]
            attributes: Attributes = {"syncmill.selection": self._run.selection, "syncmill.candidate": winner}
            yield Span("select", "select", "CHAIN", last.ended, last.ended, last.number, attributes, links=causes)

    def _of(self, candidates: Sequence[str]) -> list[Span]:
        return [*dict.fromkeys(span for name in candidates for span in self._outcomes.get(name, ()))]

    def _root(self, spell: Invocation) -> Iterator[Span]:
        run = self._run
        attributes: Attributes = {
            "syncmill.project": run.project,
            "syncmill.invocation": spell.number,
            "syncmill.state": spell.state,
            "syncmill.strategy": run.strategy,
            "syncmill.team": plain_name(run.team),
            "syncmill.parent_run_id": run.parent,
            "syncmill.baseline.passed": all_passed(run.baseline) if run.baseline else None,
            "session.id": run.owner,
        }
        error = spell.state if spell.state in ("failed", "interrupted") else None
        checks = [each for each in run.preflights if invocation_at(self._spells, each.started) == spell]
        attributes |= _preflight_attributes(checks[0]) if checks else {}
        yield Span("run", "syncmill.run", "CHAIN", spell.started, spell.ended, spell.number, attributes, error)
        for each in checks:
            times = (each.started, each.started + each.seconds)
            reasons = sorted({objection.reason for ruling in each.rulings for objection in ruling.objections})
            attributes = {"syncmill.preflight.reasons": " ".join(reasons) or None}
            error = "blocked" if each.outcome == "blocked" else None
            yield Span("preflight", "preflight", "GUARDRAIL", *times, spell.number, attributes, error)

    def _attempt(self, candidate: Candidate, plans: Sequence[Span]) -> Iterator[Span]:
        """Its calls and its gates take turns, and each is caused by the one before."""
        causes: Sequence[Span] = self._of([*candidate.after, *self._tried_before(candidate)]) or plans
        calls = [call for call in self._calls if call.candidate == candidate.id]
        turns: list[Call | GateRun] = [*calls, *gate_runs(candidate, self._events)]
        latest_call: Span | None = None
        for turn in sorted(turns, key=lambda each: each.started):
            if isinstance(turn, Call):
                span, *tools = self._call(turn, "attempt", causes)
                # A call that claimed success may be found to have failed only when its files are seen.
                if turn is calls[-1] and candidate.failure:
                    span.error = candidate.failure.kind
                latest_call = span
            else:
                span, tools = self._gate(candidate, turn, latest_call, causes), []
            span.attributes |= {"syncmill.candidate": candidate.id, "syncmill.winner": candidate.id == self._run.winner}
            causes = [span]
            yield from (span, *tools)
        self._outcomes[candidate.id] = causes

    def _gate(self, candidate: Candidate, gate: GateRun, call: Span | None, causes: Sequence[Span]) -> Span:
        """Tracegraph knows a gate by `gate:`, and refuses a failed tool that is not named `server::tool`."""
        times = (gate.started, gate.ended, invocation_at(self._spells, gate.ended).number)
        span = Span(f"gate {candidate.id} {gate.ended}", "gate::checks", "TOOL", *times, parent=call)
        span.attributes |= {"syncmill.verdict": gate.verdict, "syncmill.exit_code": gate.exit_code}
        span.error = "failed" if gate.verdict == "failed" else None
        span.links = [cause for cause in causes if cause is not call]
        return span

    def _tried_before(self, candidate: Candidate) -> list[str]:
        """The attempt that this one is a retry of, or a fallback from."""
        earlier = [each for each in self._candidates if each.number < candidate.number]
        routed = candidate.step.startswith("route/")
        alike = [each for each in earlier if each.step == candidate.step or (routed and each.step.startswith("route/"))]
        return [each.id for each in alike[-1:]]

    def _call(self, call: Call, role: str, causes: Sequence[Span]) -> list[Span]:
        """Its own span comes first, and then those of its tools."""
        spell = invocation_at(self._spells, call.started + call.seconds)
        ended = call.started + call.seconds if call.seconds else max(call.started, spell.ended)
        attributes: Attributes = {
            "agent.name": call.agent,
            "llm.model_name": plain_name(call.model),
            "syncmill.phase": call.step,
            "syncmill.status": call.status,
            "syncmill.exit_code": call.exit_code,
        }
        if usage := call.usage:
            attributes |= {
                "llm.token_count.prompt": usage.input,
                "llm.token_count.prompt_details.cache_read": usage.cached,
                "llm.token_count.completion": usage.output,
                "llm.token_count.total": usage.input + usage.output,
                "llm.cost.total": usage.cost_usd,
            }
        error = call.failure.kind if call.failure else None if call.status == "completed" else call.status
        name = f"{role}:{call.agent}"
        span = Span(
            f"call {call.number}", name, "AGENT", call.started, ended, spell.number, attributes, error, None, causes
        )
        return [span, *(self._tool(span, call.agent, number, use) for number, use in enumerate(call.tools))]

    def _tool(self, call: Span, agent: str, number: int, use: ToolUse) -> Span:
        # A model can make a name up, and so put anything in it.
        name = use.name if plain_name(use.name) and re.fullmatch(r"[\w.-]+", use.name) else "unnamed"
        served = _MCP_TOOL.fullmatch(name)
        key = self._tool_names.get(use.name) or "::".join(served.groups() if served else (agent, name))
        # A worker's clock may differ from ours.
        started, ended = (min(max(each, call.started), call.ended) for each in (use.started, use.ended or call.ended))
        status = "unknown" if use.failed is None else "failed" if use.failed else "completed"
        attributes: Attributes = {"tool.name": key, "syncmill.status": status}
        error = "failed" if use.failed else None
        return Span(f"{call.key} {number}", key, "TOOL", started, ended, call.invocation, attributes, error, call)


def _preflight_attributes(preflight: Preflight) -> Attributes:
    """Tracegraph takes one artifact for a trace, and all three of its attributes or none."""
    attributes: Attributes = {
        "syncmill.preflight.mode": preflight.mode,
        "syncmill.preflight.outcome": preflight.outcome,
        "syncmill.preflight.plan_digest": preflight.plan_digest,
    }
    if ruling := next((each for each in preflight.rulings if each.artifact_digest), None):
        attributes |= {
            "toolgraph.preflight.artifact_digest": ruling.artifact_digest,
            "toolgraph.graph_generation": ruling.graph_generation,
            "toolgraph.preflight.verdict": ruling.decision,
        }
    return attributes
