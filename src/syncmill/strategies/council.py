from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from syncmill.agents.driver import Quoted
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.briefing import objections, peer_work
from syncmill.engine.ranking import standing
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.system.tasks import together

_PROPOSE = "You are in a council: others work on this task too. Propose a solution by making it, and explain it."
_CRITIQUE = "Critique these and your own work: say what is wrong or missing in each. You may improve your files."
_SYNTHESIZE = "Now synthesize: make your files the best final solution, with what is right in everyone's work."


@dataclass
class _Member:
    number: int
    context: AgentContext
    turns: list[Candidate] = field(default_factory=list)

    @property
    def is_active(self) -> bool:
        return bool(self.turns) and self.turns[-1].status == "completed"


async def council(run: ActiveRun) -> Candidate | None:
    """Everyone proposes, critiques the others' code, and then writes a final version."""
    with ExitStack() as contexts:
        members = [
            _Member(n, contexts.enter_context(run.agent_context(agent))) for n, agent in enumerate(run.agents, 1)
        ]
        proposals = await together(
            run.attempt(f"propose/{member.number}", member.context, [run.prompt, _PROPOSE], repair=False)
            for member in members
        )
        for member, proposal in zip(members, proposals, strict=True):
            member.turns += filter(None, [proposal])
        for round_number in range(1, run.settings.council.rounds + 1):
            await _round(run, members, f"critique{round_number}", _CRITIQUE, final=False)
        await _round(run, members, "synthesize", _SYNTHESIZE, final=True)
    return await choose(run, [_best_turn(run, member) for member in members])


async def _round(run: ActiveRun, members: Sequence[_Member], step: str, instruction: str, *, final: bool) -> None:
    active = [member for member in members if member.is_active]
    latest = {member.number: member.turns[-1] for member in active}
    shown = {number: peer_work(run.workspaces, turn, run.start, f"Member {number}") for number, turn in latest.items()}

    async def take_turn(member: _Member) -> None:
        peers = [number for number in latest if number != member.number]
        own = member.turns[-1]
        prompt: list[str | Quoted] = [
            "The other members' latest replies, and their changes to the original files:"
            if peers
            else "No other member is left.",
            *(shown[number] for number in peers),
            *(objections(run.workspaces, own, run.verifier.baseline.result.checks)),
            instruction,
        ]
        after = list(latest.values())
        turn = await run.attempt(f"{step}/{member.number}", member.context, prompt, after=after, repair=final)
        member.turns += filter(None, [turn])

    await together(map(take_turn, active))


def _best_turn(run: ActiveRun, member: _Member) -> Candidate | None:
    """Return a member's last turn, unless an earlier one stands better."""
    latest_first = reversed(member.turns)
    return max(latest_first, key=lambda turn: (run.is_usable(turn), standing(turn)), default=None)
