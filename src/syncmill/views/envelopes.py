"""The fields of a report, which is a run's envelope. `runs/reports/envelope.py` writes them.

A saved envelope may come from another release, so no field here is held to a list of values.
"""

from msgspec import Struct

from syncmill.views.spending import Tokens


class Producer(Struct, frozen=True):
    """The program that wrote a report."""

    name: str
    """`syncmill`."""
    version: str
    """Its version."""


class ReportObjection(Struct, frozen=True):
    """One thing that the preflight holds against an agent or a plan."""

    kind: str
    """`denied`, `unknown`, `drift` or `unavailable`."""
    reason: str
    """A code, as in `NOT_GRANTED`."""
    principal: str | None = None
    """Who would use the tool."""
    tool: str | None = None
    """The tool."""


class ReportRuling(Struct, frozen=True):
    """What Toolgraph said of one agent, or of a workflow's plan."""

    subject: str
    """The agent, or the plan."""
    decision: str
    """Toolgraph's decision."""
    objections: tuple[ReportObjection, ...]
    """What speaks against it."""
    exposures: int
    """How many exposures Toolgraph reported."""
    artifact: str | None
    """The name of the file with Toolgraph's whole answer."""
    artifact_digest: str | None
    """That file's digest."""
    graph_generation: int | None
    """The generation of the graph that Toolgraph decided on."""


class ReportPreflight(Struct, frozen=True):
    """A policy check before a run's start or resume."""

    started: str
    """When it began, in ISO 8601."""
    seconds: float
    """How long it took."""
    mode: str
    """The mode in the settings."""
    profile: str
    """Toolgraph's profile."""
    outcome: str
    """`allowed`, `warned` or `blocked`."""
    rulings: tuple[ReportRuling, ...]
    """The rulings, the gravest first."""
    plan_digest: str | None
    """The digest of the workflow's plan that was checked."""


class ReportInvocation(Struct, frozen=True):
    """A run's start, or one of its resumes."""

    number: int
    """Its number, from 1."""
    started: str
    """When it began, in ISO 8601."""
    ended: str | None
    """When it ended, in ISO 8601."""
    state: str
    """The state in which it left the run."""
    preflight: ReportPreflight | None
    """Its policy check, if it had one."""


class ReportTests(Struct, frozen=True):
    """A candidate's tests beside the base, in counts."""

    fixed: int
    """How many of your tests it fixes."""
    broken: int
    """How many tests it breaks."""
    still_failing: int
    """How many fail both before and after."""


class ReportCandidate(Struct, frozen=True, kw_only=True):
    """A candidate, without its files' names, its patch or its reply."""

    id: str
    """The candidate's id."""
    agent: str
    """The agent that made it."""
    step: str
    """The step of the strategy that it answers."""
    after: tuple[str, ...]
    """The candidates whose work it was given."""
    status: str
    """How its agent ended."""
    failure: str | None
    """The kind of its agent's failure, such as `timeout`."""
    verdict: str
    """What the gate says of it."""
    gate_passed: bool | None
    """True if every gate command passed. Null if none ran."""
    tests: ReportTests | None = None
    """Null where only exit codes are known. A report that an earlier release saved lacks it."""
    repairs: int
    """How many times its agent was asked to mend a failed gate."""
    files_changed: int
    """How many files it changes."""
    added: int
    """Lines added."""
    removed: int
    """Lines removed."""
    seconds: float
    """How long the attempt took."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool = False
    """True if any of the cost is an estimate, from tokens and a table of prices."""


class ReportCall(Struct, frozen=True):
    """One launch of an agent, without its prompt or its reply."""

    number: int
    """Its number within the run."""
    step: str
    """The step of the strategy that it was made for."""
    agent: str
    """The agent that was called."""
    model: str | None
    """The model, if it is known and its name is a plain one."""
    candidate: str | None
    """The candidate that it worked on."""
    status: str
    """How it ended."""
    failure: str | None
    """The kind of its failure, such as `timeout`."""
    started: str
    """When it began, in ISO 8601."""
    seconds: float
    """How long it took."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool = False
    """True if any of the cost is an estimate, from tokens and a table of prices."""


class ReportEvent(Struct, frozen=True):
    """Something that happened in a run."""

    time: str
    """When, in ISO 8601."""
    kind: str
    """What happened."""
    subject: str
    """What it happened to."""


class ReportSummary(Struct, frozen=True):
    """A report, as a list shows it. A saved one is listed whole, with every field that `report show` prints."""

    id: str
    """The run's id."""
    project: str
    """The project's id."""
    state: str
    """The run's state."""
    strategy: str
    """Its strategy, or the kind of run if it has none."""
    agents: tuple[str, ...]
    """The agents that it may call."""
    owner: str | None
    """What it belongs to, as in `room k3f9`."""
    created: str
    """When it began, in ISO 8601."""
    seconds: float
    """How long it took."""
    winner: str | None
    """The id of the winning candidate."""
    applied: str | None
    """The id of the candidate that was applied."""
    agent: str | None
    """The agent of its result, which is the applied candidate or else the winner."""
    verdict: str | None
    """What the gate says of its result."""
    gate_passed: bool | None
    """True if every gate command passed on its result. Null if none ran."""
    files_changed: int
    """How many files its result changes."""
    preflight: str | None
    """The outcome of the latest policy preflight."""
    trace: str | None
    """Whether its trace is `saved`, `sent` or `unsent`."""


class ReportView(ReportSummary, frozen=True, kw_only=True):
    """Who did what in a run, when, and at what cost. It holds no prompt, reply or code."""

    schema_version: int
    """1."""
    kind: str
    """`syncmill.envelope`."""
    producer: Producer
    """The program that wrote it."""
    parent: str | None
    """The run that it follows up on."""
    team: str | None
    """The team that it was run with."""
    selection: str
    """The rule by which the winner is chosen."""
    head: str | None
    """Your HEAD when the run began."""
    prompt_digest: str
    """The SHA-256 of the task."""
    patch_digest: str | None
    """The SHA-256 of its result's patch."""
    notices: int
    """How many notices the run has."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool = False
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    invocations: tuple[ReportInvocation, ...]
    """The start, and each resume."""
    candidates: tuple[ReportCandidate, ...]
    """What each attempt left."""
    calls: tuple[ReportCall, ...]
    """Every launch of an agent."""
    events: tuple[ReportEvent, ...]
    """What happened, in order."""
