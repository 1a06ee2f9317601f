"""The `council` strategy: agents see each other's code, and revise their own."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from syncmill.agents.driver import Prompt
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.hand_over import pick_up_again
from syncmill.engine.ranking import standing
from syncmill.engine.run import ActiveRun
from syncmill.engine.selection import choose
from syncmill.model import Candidate
from syncmill.system.tasks import together

_PROPOSE = "You are in a council: others work on this task too. Propose a solution by making it, and explain it."
_OTHERS = "The other members' latest replies, and their changes to the original files:"
_CRITIQUE = "Critique these and your own work: say what is wrong or missing in each. You may improve your files."
_SYNTHESIZE = "Now synthesize: make your files the best final solution, with what is right in everyone's work."


@dataclass
class _Member:
    """One agent of the council, with the candidate of each of its turns."""

    number: int
    context: AgentContext
    turns: list[Candidate] = field(default_factory=list)

    @property
    def is_active(self) -> bool:
        """True if its last turn finished, so that it gets another."""
        return bool(self.turns) and self.turns[-1].status == "completed"

    def add_turn(self, turn: Candidate | None) -> None:
        """Keep a turn, if the budget allowed one."""
        if turn:
            self.turns.append(turn)


async def council(run: ActiveRun) -> Candidate | None:
    """Have everyone propose, critique the others' code, and then write a final version."""

    async def propose(member: _Member) -> None:
        step = f"propose/{member.number}"
        prompt = [run.prompt, _PROPOSE, *pick_up_again(run, step, member.context)]
        member.add_turn(await run.attempt(step, member.context, prompt, repair=False))

    with ExitStack() as contexts:
        members = []
        for number, agent in enumerate(run.agents, 1):
            members.append(_Member(number, contexts.enter_context(run.agent_context(agent))))
        await together(map(propose, members))
        for round_number in range(1, run.settings.council.rounds + 1):
            await _round(run, members, f"critique{round_number}", _CRITIQUE, final=False)
        await _round(run, members, "synthesize", _SYNTHESIZE, final=True)
    return await choose(run, [_best_turn(run, member) for member in members])


async def _round(run: ActiveRun, members: Sequence[_Member], step: str, instruction: str, *, final: bool) -> None:
    """Give each active member a turn, with the others' latest work. Only the `final` round is repaired."""
    if run.askers:
        return
    active = [member for member in members if member.is_active]
    latest = {member.number: member.turns[-1] for member in active}
    shown = {number: run.peer_work(turn, run.start, f"Member {number}") for number, turn in latest.items()}

    async def take_turn(member: _Member) -> None:
        peers = [work for number, work in shown.items() if number != member.number]
        opening = _OTHERS if peers else "No other member is left."
        prompt: Prompt = [opening, *peers, *run.objections(member.turns[-1]), instruction]
        after = list(latest.values())
        name = f"{step}/{member.number}"
        prompt = [*prompt, *pick_up_again(run, name, member.context, after)]
        member.add_turn(await run.attempt(name, member.context, prompt, after=after, repair=final, is_discussion=True))

    await together(map(take_turn, active))


def _best_turn(run: ActiveRun, member: _Member) -> Candidate | None:
    """Return a member's last turn, unless an earlier one stands better."""
    latest_first = [turn for turn in reversed(member.turns) if not run.predates_the_answer(turn)]
    return max(latest_first, key=lambda turn: (run.is_usable(turn), standing(turn)), default=None)
