"""Reading Toolgraph's artifacts. Whatever one does not plainly allow is an objection."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from syncmill.model import Objection, Ruling
from syncmill.runs.preflight.toolgraph import Unavailable
from syncmill.runs.reports.envelope import digest_of

PLAN = "the plan"

_Code = Annotated[str, Meta(pattern=r"^[A-Za-z]\w{0,63}\Z")]
_KINDS: dict[str, Literal["unknown", "drift"]] = {
    "TOOL_NOT_FOUND": "unknown",
    "AMBIGUOUS_TOOL": "unknown",
    "UNMAPPED": "unknown",
    "DRIFTED": "drift",
}


class _Rejection(Struct):
    candidate: str
    reason: _Code


class _Evaluation(Struct):
    principal: str
    agent_found: bool
    eligible: list[str]
    rejected: list[_Rejection]


class _Finding(Struct):
    code: _Code


class _GraphState(Struct):
    generation: Annotated[int, Meta(ge=0, lt=2**63 - 1)]


class _Artifact(Struct):
    schema_version: Literal[1]
    run_id: str
    profile: str
    graph_state: _GraphState
    decision: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]{0,63}\Z")]


class _AgentArtifact(_Artifact):
    kind: Literal["toolgraph.preflight"]
    agent: str
    agent_found: bool
    eligible: list[str]
    rejected: list[_Rejection]


class _PlanArtifact(_Artifact):
    kind: Literal["toolgraph.control-preflight"]
    plan_digest: str
    evaluations: list[_Evaluation]
    findings: list[_Finding]
    potential_exposures: list[object]


_Kind = TypeVar("_Kind", bound=_Artifact)


def ruling_on_agent(content: bytes, run_id: str, profile: str, principal: str, tools: Sequence[str]) -> Ruling:
    """Read Toolgraph's answer on one agent's use of these tools."""
    artifact = _read(content, _AgentArtifact, run_id, profile)
    evaluation = _Evaluation(artifact.agent, artifact.agent_found, artifact.eligible, artifact.rejected)
    return _ruling(principal, artifact, content, [*_objections([evaluation], {principal: tools})])


def ruling_on_plan(content: bytes, profile: str, plan: bytes) -> Ruling:
    """Read Toolgraph's answer on a workflow's frozen plan.

    A reader upstream of a writer, as in most plans, is an exposure. It makes a warning, and is no objection.
    """
    asked = json.loads(plan)
    artifact = _read(content, _PlanArtifact, asked["run_id"], profile)
    if artifact.plan_digest != digest_of(plan):
        raise Unavailable("its result is about other bytes than the frozen plan's")
    tools = {principal["id"]: principal["candidate_tools"] for principal in asked["principals"]}
    objections = list(_objections(artifact.evaluations, tools))
    objections += [Objection("denied", finding.code) for finding in artifact.findings]
    return _ruling(PLAN, artifact, content, objections, len(artifact.potential_exposures))


def _read(content: bytes, kind: type[_Kind], run_id: str, profile: str) -> _Kind:
    try:
        artifact = msgspec.json.decode(content, type=kind)
    except (ValueError, RecursionError) as error:
        raise Unavailable(f"its result cannot be read: {error}") from None
    if (artifact.run_id, artifact.profile) != (run_id, profile):
        raise Unavailable("its result is about another run or profile")
    return artifact


def _objections(evaluations: Sequence[_Evaluation], asked: Mapping[str, Sequence[str]]) -> Iterator[Objection]:
    """Find what speaks against each principal that was asked about.

    Every rejection counts, so that a mild one cannot hide a grave one.
    """
    for principal, tools in asked.items():
        own = [evaluation for evaluation in evaluations if evaluation.principal == principal]
        if not own:
            raise Unavailable(f"its result says nothing of {principal}")
        for evaluation in own:
            for rejection in evaluation.rejected:
                tool = rejection.candidate if rejection.candidate in tools else None
                yield Objection(_KINDS.get(rejection.reason, "denied"), rejection.reason, principal, tool)
            evaluated = {*evaluation.eligible, *(rejection.candidate for rejection in evaluation.rejected)}
            if not evaluation.agent_found:
                yield Objection("unknown", "AGENT_NOT_FOUND", principal)
                continue
            for tool in tools:
                if tool not in evaluated:
                    yield Objection("denied", "NOT_EVALUATED", principal, tool)


def _ruling(
    subject: str, artifact: _Artifact, content: bytes, objections: Sequence[Objection], exposures: int = 0
) -> Ruling:
    """Make the ruling. A decision that the objections do not explain is one more objection."""
    is_explained = {
        "advisory_allow": True,
        "advisory_warn": bool(objections or exposures),
        "unresolved_identity": any(objection.reason == "AGENT_NOT_FOUND" for objection in objections),
    }.get(artifact.decision)
    unexplained = [] if is_explained else [Objection("denied", artifact.decision.upper())]
    return Ruling(
        subject,
        artifact.decision,
        (*objections, *unexplained),
        exposures,
        artifact_digest=digest_of(content),
        graph_generation=artifact.graph_state.generation,
    )
