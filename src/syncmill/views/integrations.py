"""What the preflight and the records are set to do. Nothing is run or sent to find that out."""

from collections.abc import Iterator
from importlib.util import find_spec

from syncmill.config.integration import IntegrationSettings, ToolgraphSettings
from syncmill.system.problem import Problem


def describe_preflight(settings: ToolgraphSettings) -> str:
    return f"{settings.mode}, by Toolgraph's {settings.profile} profile"


def preflight_readiness(settings: ToolgraphSettings) -> str:
    """Describe the preflight. Raises Problem if it names no tool, or its program is missing."""
    from syncmill.runs.preflight.toolgraph import launch
    from syncmill.system.process import find_program

    if not settings.candidate_tools:
        raise Problem("`candidate_tools` names no tool", 'List what agents will use, as in `["repo::edit_file"]`.')
    for command in _commands(settings):
        argv, directory, environment, *_ = launch(settings, command)
        if not find_program(argv[0], directory, environment):
            raise Problem(f"no program `{argv[0]}`", "Install Toolgraph, or correct `integration.toolgraph.command`.")
    return f"{describe_preflight(settings)} (not tried)"


def _commands(settings: ToolgraphSettings) -> Iterator[str | tuple[str, ...]]:
    if settings.enabled:
        yield settings.command
    if settings.control_plan_enabled:
        yield settings.control_plan_command


def records_readiness(settings: IntegrationSettings) -> str:
    """Say where envelopes and traces go. Raises Problem if traces are to be sent and cannot be."""
    from syncmill.runs.reports.folders import reports_directory, traces_directory

    is_sent = settings.trace.enabled and settings.trace.exporter == "otlp-http"
    if is_sent and not (find_spec("opentelemetry") and find_spec("opentelemetry.proto")):
        raise Problem("traces cannot be sent without the `phoenix` extra", "`pip install '.[phoenix]'` in the clone.")
    parts = []
    if settings.report.enabled:
        parts.append(f"envelopes in {reports_directory(settings)}")
    if settings.trace.enabled:
        parts.append(f"traces in {traces_directory(settings)}")
    if is_sent:
        parts.append(f"sent to {settings.trace.endpoint.partition('?')[0]} (not tried)")
    return "; ".join(parts)
