"""What a request means for the settings, and what it takes over from an earlier one."""

from msgspec.structs import replace

from syncmill.agents.choice import agent_name
from syncmill.config.load import check_command
from syncmill.config.schema import BudgetSettings, ConversationSettings, PipelineSettings, Settings
from syncmill.model import Run, RunRequest
from syncmill.system.text import require_text

PROMPT_MAX_BYTES = 2 << 20
_COMMAND_MAX_KIB = 64
TAKE_OVER = "Finish the task."
"""The prompt of a follow-up that only passes the work to another agent."""


def check_prompt(prompt: str) -> None:
    require_text(prompt, "prompt", PROMPT_MAX_BYTES >> 10)


def settings_for(request: RunRequest, settings: Settings) -> Settings:
    """Return the settings with the request's choices in place of theirs."""
    for command in request.gate:
        require_text(command, "gate command", _COMMAND_MAX_KIB)
        check_command(command)
    gate = replace(
        settings.gate,
        commands=request.gate or settings.gate.commands,
        may_change_tests=request.may_change_tests or settings.gate.may_change_tests,
    )
    sandbox = replace(
        settings.sandbox,
        mode=request.sandbox or settings.sandbox.mode,
        writable=(*settings.sandbox.writable, *request.writable),
    )
    budget = BudgetSettings(
        request.max_calls or settings.budget.max_calls, request.max_cost or settings.budget.max_cost_usd
    )
    return replace(
        settings,
        gate=gate,
        sandbox=sandbox,
        budget=budget,
        selection=replace(settings.selection, mode=request.selection or settings.selection.mode),
        pipeline=PipelineSettings(request.roles or settings.pipeline.roles),
        conversations=ConversationSettings(settings.conversations.enabled and not request.no_continue),
    )


def agents_as_chosen(run: Run) -> tuple[str, ...]:
    """Name a run's agents in their order, each with the model and the effort that followed its name."""
    asked = list(run.request.agents)
    chosen = []
    for name in run.agents:
        text = next((text for text in asked if agent_name(text) == name), name)
        if text in asked:
            asked.remove(text)
        chosen.append(text)
    return tuple(chosen)


def with_limits_of(earlier: RunRequest, request: RunRequest) -> RunRequest:
    """Return the request for a resume. Each limit that is not given anew stays as the run had it."""
    return replace(
        request,
        folder=earlier.folder,
        gate=request.gate or earlier.gate,
        may_change_tests=request.may_change_tests or earlier.may_change_tests,
        timeout=request.timeout or earlier.timeout,
        max_calls=request.max_calls or earlier.max_calls,
        max_cost=request.max_cost or earlier.max_cost,
        difficulty=request.difficulty or earlier.difficulty,
        sandbox=request.sandbox or earlier.sandbox,
        writable=request.writable or earlier.writable,
    )
