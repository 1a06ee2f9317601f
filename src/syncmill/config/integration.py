"""The `[integration.*]` tables, and how far a repository may change a preflight or an audit that the user requires."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from syncmill.config.numbers import Count, Seconds
from syncmill.system import commandline
from syncmill.system.problem import Problem

# Both become Toolgraph's arguments, so neither may look like an option.
ToolKey = Annotated[str, Meta(pattern=r"^\w[^:\s\x00]*::[^:\s\x00]+\Z", max_length=256)]
Principal = Annotated[str, Meta(pattern=r"^\w[^\s\x00]*\Z", max_length=256)]
Policy = Literal["allow", "warn", "block"]

_SWITCH, _POLICIES = (False, True), ("allow", "warn", "block")
_LOOSEST_FIRST: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("enabled", "control_plan_enabled"), _SWITCH),
    **dict.fromkeys(("unknown_policy", "drift_policy", "unavailable_policy"), _POLICIES),
    "mode": ("advisory", "strict"),
    "profile": ("explore", "review", "strict"),
}


class ReportSettings(Struct, frozen=True):
    enabled: bool = False
    runs_dir: str = ""
    keep_last: Count = 50


class TraceSettings(Struct, frozen=True):
    enabled: bool = False
    exporter: Literal["file", "otlp-http"] = "file"
    dir: str = ""
    endpoint: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    project_name: str = ""
    timeout_seconds: Seconds = 5
    tool_calls_enabled: bool = False
    tool_name_map: dict[str, ToolKey] = field(default_factory=dict)


class ToolgraphSettings(Struct, frozen=True):
    enabled: bool = False
    mode: Literal["advisory", "strict"] = "advisory"
    profile: Literal["explore", "review", "strict"] = "review"
    unknown_policy: Policy = "block"
    drift_policy: Policy = "warn"
    unavailable_policy: Policy = "block"
    timeout_seconds: Seconds = 30
    config: str = ""
    command: str | tuple[str, ...] = "toolgraph preflight"
    control_plan_enabled: bool = False
    control_plan_command: str | tuple[str, ...] = "toolgraph control-preflight"
    candidate_tools: tuple[ToolKey, ...] = ()
    agent_map: dict[str, Principal] = field(default_factory=dict)

    @property
    def is_on(self) -> bool:
        return self.enabled or self.control_plan_enabled

    def principal(self, agent: str) -> str:
        """The name that Toolgraph knows it by."""
        return self.agent_map.get(agent, agent)


class IntegrationSettings(Struct, frozen=True):
    report: ReportSettings = ReportSettings()
    trace: TraceSettings = field(default_factory=TraceSettings)
    toolgraph: ToolgraphSettings = field(default_factory=ToolgraphSettings)

    @property
    def keeps_records(self) -> bool:
        return self.report.enabled or self.trace.enabled


def split_command(command: str | tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """As `commandline.split`, for a command that may be a list of words already."""
    return ({}, list(command)) if command and isinstance(command, tuple) else commandline.split("".join(command))


def loosened(required: IntegrationSettings, wanted: IntegrationSettings) -> Iterator[tuple[str, str]]:
    """Each table and key whose change could let more through, or leave fewer records."""
    if required.report.enabled and not wanted.report.enabled:
        yield "report", "enabled"
    if required.keeps_records and wanted.report.keep_last < required.report.keep_last:
        yield "report", "keep_last"
    if required.toolgraph.is_on:
        yield from (("toolgraph", key) for key in _loosened_preflight(required.toolgraph, wanted.toolgraph))


def _loosened_preflight(required: ToolgraphSettings, wanted: ToolgraphSettings) -> Iterator[str]:
    """Even another tool or timeout can loosen it, by making the check fail."""
    for key in required.__struct_fields__:
        before, after, order = getattr(required, key), getattr(wanted, key), _LOOSEST_FIRST.get(key)
        is_left_open = key == "candidate_tools" and not before
        if before != after and not is_left_open and not (order and order.index(after) > order.index(before)):
            yield key


def check_integration(settings: IntegrationSettings) -> None:
    trace, toolgraph = settings.trace, settings.toolgraph
    paths = {"report.runs_dir": settings.report.runs_dir, "trace.dir": trace.dir, "toolgraph.config": toolgraph.config}
    for key, path in paths.items():
        if path and (not path.startswith(("~/", "/")) or "\0" in path):
            raise Problem(f"`integration.{key}` is not a whole path", "Start it with `/` or `~/`.")
    if (
        trace.enabled
        and trace.exporter == "otlp-http"
        and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", trace.endpoint)
    ):
        raise Problem(
            "`integration.trace.endpoint` is not an HTTP address with no user name in it",
            'Write one like "http://127.0.0.1:6006/v1/traces", and put any key in `headers`.',
        )
    for key in ("command", "control_plan_command") if toolgraph.is_on else ():
        try:
            split_command(getattr(toolgraph, key))
        except ValueError as error:
            raise Problem(f"cannot run `integration.toolgraph.{key}`: {error}", "It runs without a shell.") from None
