"""The `[integration.*]` tables, and how far a repository may change a preflight or an audit that the user requires."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from syncmill.config.numbers import Count, Seconds
from syncmill.config.trust import RepoMaySet
from syncmill.system import commandline
from syncmill.system.problem import Problem

# Both become Toolgraph's arguments, so neither may look like an option.
ToolKey = Annotated[str, Meta(pattern=r"^\w[^:\s\x00]*::[^:\s\x00]+\Z", max_length=256)]
Principal = Annotated[str, Meta(pattern=r"^\w[^\s\x00]*\Z", max_length=256)]
Policy = Literal["allow", "warn", "block"]

_SWITCH = (False, True)
_POLICIES = ("allow", "warn", "block")
_LOOSEST_FIRST: dict[str, tuple[object, ...]] = {
    "enabled": _SWITCH,
    "control_plan_enabled": _SWITCH,
    "unknown_policy": _POLICIES,
    "drift_policy": _POLICIES,
    "unavailable_policy": _POLICIES,
    "mode": ("advisory", "strict"),
    "profile": ("explore", "review", "strict"),
}


class ReportSettings(Struct, frozen=True):
    """`[integration.report]`: saving each run's envelope."""

    enabled: RepoMaySet[bool] = False
    runs_dir: str = ""
    keep_last: RepoMaySet[Count] = 50


class TraceSettings(Struct, frozen=True):
    """`[integration.trace]`: saving or sending each run's trace."""

    enabled: RepoMaySet[bool] = False
    exporter: Literal["file", "otlp-http"] = "file"
    dir: str = ""
    endpoint: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    project_name: str = ""
    timeout_seconds: Seconds = 5
    tool_calls_enabled: RepoMaySet[bool] = False
    tool_name_map: RepoMaySet[dict[str, ToolKey]] = field(default_factory=dict)


class ToolgraphSettings(Struct, frozen=True):
    """`[integration.toolgraph]`: the preflight that Toolgraph makes before a run."""

    enabled: RepoMaySet[bool] = False
    mode: RepoMaySet[Literal["advisory", "strict"]] = "advisory"
    profile: RepoMaySet[Literal["explore", "review", "strict"]] = "review"
    unknown_policy: RepoMaySet[Policy] = "block"
    drift_policy: RepoMaySet[Policy] = "warn"
    unavailable_policy: RepoMaySet[Policy] = "block"
    timeout_seconds: RepoMaySet[Seconds] = 30
    config: str = ""
    command: str | tuple[str, ...] = "toolgraph preflight"
    control_plan_enabled: RepoMaySet[bool] = False
    control_plan_command: str | tuple[str, ...] = "toolgraph control-preflight"
    candidate_tools: RepoMaySet[tuple[ToolKey, ...]] = ()
    agent_map: RepoMaySet[dict[str, Principal]] = field(default_factory=dict)

    @property
    def is_on(self) -> bool:
        return self.enabled or self.control_plan_enabled

    def principal(self, agent: str) -> str:
        """Return the name that Toolgraph knows an agent by."""
        return self.agent_map.get(agent, agent)


class IntegrationSettings(Struct, frozen=True):
    """`[integration]`: reports, traces and the preflight."""

    report: RepoMaySet[ReportSettings] = ReportSettings()
    trace: RepoMaySet[TraceSettings] = field(default_factory=TraceSettings)
    toolgraph: RepoMaySet[ToolgraphSettings] = field(default_factory=ToolgraphSettings)

    @property
    def keeps_records(self) -> bool:
        return self.report.enabled or self.trace.enabled


def split_command(command: str | tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """Split a command as `commandline.split` does, unless it is a list of words already."""
    if isinstance(command, tuple) and command:
        return {}, list(command)
    return commandline.split("".join(command))


def loosened(required: IntegrationSettings, wanted: IntegrationSettings) -> Iterator[tuple[str, str]]:
    """Yield each table and key whose change could let more through, or leave fewer records."""
    if required.report.enabled and not wanted.report.enabled:
        yield "report", "enabled"
    if required.keeps_records and wanted.report.keep_last < required.report.keep_last:
        yield "report", "keep_last"
    if required.toolgraph.is_on:
        for key in _loosened_preflight(required.toolgraph, wanted.toolgraph):
            yield "toolgraph", key


def _loosened_preflight(required: ToolgraphSettings, wanted: ToolgraphSettings) -> Iterator[str]:
    """Yield each changed key that is not plainly tighter.

    Even another tool or timeout can loosen the preflight, by making the check fail.
    """
    for key in required.__struct_fields__:
        before = getattr(required, key)
        after = getattr(wanted, key)
        order = _LOOSEST_FIRST.get(key)
        is_tightened = order is not None and order.index(after) > order.index(before)
        is_left_open = key == "candidate_tools" and not before
        if before != after and not is_tightened and not is_left_open:
            yield key


def check_integration(settings: IntegrationSettings) -> None:
    """Refuse a path, an address or a command that could not be used."""
    trace = settings.trace
    toolgraph = settings.toolgraph
    paths = {"report.runs_dir": settings.report.runs_dir, "trace.dir": trace.dir, "toolgraph.config": toolgraph.config}
    for key, path in paths.items():
        if path and (not path.startswith(("~/", "/")) or "\0" in path):
            raise Problem(f"`integration.{key}` is not a whole path", "Start it with `/` or `~/`.")
    sends_traces = trace.enabled and trace.exporter == "otlp-http"
    if sends_traces and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", trace.endpoint):
        raise Problem(
            "`integration.trace.endpoint` is not an HTTP address with no user name in it",
            'Write one like "http://127.0.0.1:6006/v1/traces", and put any key in `headers`.',
        )
    if not toolgraph.is_on:
        return
    for key in ("command", "control_plan_command"):
        try:
            split_command(getattr(toolgraph, key))
        except ValueError as error:
            raise Problem(f"cannot run `integration.toolgraph.{key}`: {error}", "It runs without a shell.") from None
