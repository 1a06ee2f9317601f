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
_TOOL_STATUS = {None: "unknown", True: "failed", False: "completed"}
"""By a tool use's `failed`."""


@dataclass(eq=False)
class Span:
    """One timed step of a run, with the steps that caused it."""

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
    """The spans of one run, derived from its stored rows. Iterate to get them; roots come first."""

    def __init__(self, run_store: RunStore, run: Run, tool_names: Mapping[str, str]) -> None:
        self._run = run
        self._tool_names = tool_names
        self._events = run_store.events(run.id)
        self._calls = run_store.calls(run.id)
        self._candidates = run_store.candidates(run.id)
        self._invocations = invocations(run_store, run)
        self._outcomes: dict[str, Sequence[Span]] = {}
        """For each candidate, the spans in which its work ended."""

    def __iter__(self) -> Iterator[Span]:
        for invocation in self._invocations:
            yield from self._root(invocation)
        consultations = [call for call in self._calls if not call.candidate]
        plan_calls = [call for call in consultations if call.step != "judge"]
        judge_calls = [call for call in consultations if call.step == "judge"]

        plans: list[Span] = []
        for call in plan_calls:
            span, tools = self._call(call, "plan", plans)
            plans = [span]
            yield span
            yield from tools

        for candidate in self._candidates:
            yield from self._attempt(candidate, plans)

        judged = self._outcomes_of(self._run.evidence.contenders if self._run.evidence else [])
        judges = []
        for call in judge_calls:
            span, tools = self._call(call, "judge", judged)
            judges.append(span)
            yield span
            yield from tools

        if self._run.winner:
            yield self._selection([*judged, *self._outcomes_of([self._run.winner]), *judges])

    def _outcomes_of(self, candidates: Sequence[str]) -> list[Span]:
        """List the distinct spans in which these candidates' work ended."""
        spans: list[Span] = []
        for candidate in candidates:
            spans += self._outcomes.get(candidate, ())
        return list(dict.fromkeys(spans))

    def _selection(self, causes: Sequence[Span]) -> Span:
        last = self._invocations[-1]
        attributes: Attributes = {"syncmill.selection": self._run.selection, "syncmill.candidate": self._run.winner}
        links = list(dict.fromkeys(causes))
        return Span("select", "select", "CHAIN", last.ended, last.ended, last.number, attributes, links=links)

    def _root(self, invocation: Invocation) -> Iterator[Span]:
        """Yield an invocation's root span, and then that of its preflight."""
        run = self._run
        attributes: Attributes = {
            "syncmill.project": run.project,
            "syncmill.invocation": invocation.number,
            "syncmill.state": invocation.state,
            "syncmill.strategy": run.strategy,
            "syncmill.team": plain_name(run.team),
            "syncmill.parent_run_id": run.parent,
            "syncmill.baseline.passed": all_passed(run.baseline) if run.baseline else None,
            "session.id": run.stored_owner,
        }
        preflights = [
            preflight
            for preflight in run.preflights
            if invocation_at(self._invocations, preflight.started) == invocation
        ]
        if preflights:
            attributes |= _preflight_attributes(preflights[0])
        error = invocation.state if invocation.state in ("failed", "interrupted") else None
        yield Span(
            "run", "syncmill.run", "CHAIN", invocation.started, invocation.ended, invocation.number, attributes, error
        )
        for preflight in preflights:
            yield _preflight_span(preflight, invocation)

    def _attempt(self, candidate: Candidate, plans: Sequence[Span]) -> Iterator[Span]:
        """Yield the spans of a candidate's calls and gates. They take turns, and each is caused by the one before."""
        causes: Sequence[Span] = self._outcomes_of([*candidate.after, *self._tried_before(candidate)]) or plans
        calls = [call for call in self._calls if call.candidate == candidate.id]
        steps: list[Call | GateRun] = [*calls, *gate_runs(candidate, self._events)]
        latest_call: Span | None = None
        for step in sorted(steps, key=lambda step: step.started):
            if isinstance(step, Call):
                span, tools = self._call(step, "attempt", causes)
                # A call that claimed success may be found to have failed only when its files are seen.
                if step is calls[-1] and candidate.failure:
                    span.error = candidate.failure.kind
                latest_call = span
            else:
                span = self._gate(candidate, step, latest_call, causes)
                tools = []
            span.attributes |= {"syncmill.candidate": candidate.id, "syncmill.winner": candidate.id == self._run.winner}
            causes = [span]
            yield span
            yield from tools
        self._outcomes[candidate.id] = causes

    def _gate(self, candidate: Candidate, gate: GateRun, call: Span | None, causes: Sequence[Span]) -> Span:
        return Span(
            key=f"gate {candidate.id} {gate.ended}",
            # Tracegraph knows a gate by `gate:`, and refuses a failed tool that is not named `server::tool`.
            name="gate::checks",
            kind="TOOL",
            started=gate.started,
            ended=gate.ended,
            invocation=invocation_at(self._invocations, gate.ended).number,
            attributes={"syncmill.verdict": gate.verdict, "syncmill.exit_code": gate.exit_code},
            error="failed" if gate.verdict == "failed" else None,
            parent=call,
            links=[cause for cause in causes if cause is not call],
        )

    def _tried_before(self, candidate: Candidate) -> list[str]:
        """Name the attempt that this one is a retry of, or a fallback from, if there is one."""
        for other in reversed(self._candidates):
            both_routed = candidate.step.startswith("route/") and other.step.startswith("route/")
            if other.number < candidate.number and (other.step == candidate.step or both_routed):
                return [other.id]
        return []

    def _call(self, call: Call, role: str, causes: Sequence[Span]) -> tuple[Span, list[Span]]:
        """Make a call's span, and those of the tools that it used."""
        invocation = invocation_at(self._invocations, call.started + call.seconds)
        span = Span(
            key=f"call {call.number}",
            name=f"{role}:{call.agent}",
            kind="AGENT",
            started=call.started,
            ended=call.started + call.seconds if call.seconds else max(call.started, invocation.ended),
            invocation=invocation.number,
            attributes=_call_attributes(call),
            error=_call_error(call),
            links=causes,
        )
        return span, [self._tool(span, call.agent, number, use) for number, use in enumerate(call.tools)]

    def _tool(self, call: Span, agent: str, number: int, use: ToolUse) -> Span:
        name = self._tool_names.get(use.name) or _qualified_tool_name(agent, use.name)
        return Span(
            key=f"{call.key} {number}",
            name=name,
            kind="TOOL",
            started=_clamped(use.started, call),
            ended=_clamped(use.ended or call.ended, call),
            invocation=call.invocation,
            attributes={"tool.name": name, "syncmill.status": _TOOL_STATUS[use.failed]},
            error="failed" if use.failed else None,
            parent=call,
        )


def _clamped(moment: float, call: Span) -> float:
    """Move a time into the call's span. A worker's clock may differ from ours."""
    return min(max(moment, call.started), call.ended)


def _qualified_tool_name(agent: str, name: str) -> str:
    """Name a tool as `server::tool`, or as `agent::tool` if it is the agent's own."""
    # A model can make a name up, and so put anything in it.
    if not (plain_name(name) and re.fullmatch(r"[\w.-]+", name)):
        name = "unnamed"
    served = _MCP_TOOL.fullmatch(name)
    return "::".join(served.groups() if served else (agent, name))


def _call_attributes(call: Call) -> Attributes:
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
            "syncmill.cost_estimated": usage.estimated or None,
        }
    return attributes


def _call_error(call: Call) -> str | None:
    if call.failure:
        return call.failure.kind
    return None if call.status == "completed" else call.status


def _preflight_span(preflight: Preflight, invocation: Invocation) -> Span:
    reasons: set[str] = set()
    for ruling in preflight.rulings:
        reasons.update(objection.reason for objection in ruling.objections)
    return Span(
        key="preflight",
        name="preflight",
        kind="GUARDRAIL",
        started=preflight.started,
        ended=preflight.started + preflight.seconds,
        invocation=invocation.number,
        attributes={"syncmill.preflight.reasons": " ".join(sorted(reasons)) or None},
        error="blocked" if preflight.outcome == "blocked" else None,
    )


def _preflight_attributes(preflight: Preflight) -> Attributes:
    """Describe a preflight for the root span.

    Tracegraph takes one artifact for a trace, and all three of its attributes or none.
    """
    attributes: Attributes = {
        "syncmill.preflight.mode": preflight.mode,
        "syncmill.preflight.outcome": preflight.outcome,
        "syncmill.preflight.plan_digest": preflight.plan_digest,
    }
    ruling = next((ruling for ruling in preflight.rulings if ruling.artifact_digest), None)
    if ruling:
        attributes |= {
            "toolgraph.preflight.artifact_digest": ruling.artifact_digest,
            "toolgraph.graph_generation": ruling.graph_generation,
            "toolgraph.preflight.verdict": ruling.decision,
        }
    return attributes
