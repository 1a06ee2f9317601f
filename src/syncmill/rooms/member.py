"""What a member brings to a round: its files, its conversation, and what it has yet to hear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import objections, peer_work
from syncmill.engine.run import ActiveRun
from syncmill.model import Call, Candidate
from syncmill.rooms.candidates import find_in_room
from syncmill.rooms.room import Room, member_of, member_step
from syncmill.runs.conversation import HISTORY_DEPTH
from syncmill.state.project import Project

_NEWS = "Others work on this task too, in their own files. What is new from them, to use or not:"


@dataclass
class Member:
    number: int
    start: Candidate | None = None
    """Whose files it has, if not the base."""
    turns: list[Candidate] = field(default_factory=list)
    """Its candidates since the last fresh round."""
    last_call: Call | None = None
    """The one whose conversation it carries on."""


def trace_members(project: Project, room: Room) -> list[Member]:
    """Replay the rounds, up to and including the one being played."""
    members = [Member(number) for number in range(1, len(room.members) + 1)]
    for each in room.rounds:
        made, calls = project.run_store.candidates(each.run), project.run_store.calls(each.run)
        if not made and each != room.rounds[-1]:
            continue
        if each.setup.lineage == "fresh":
            members = [Member(member.number) for member in members]
        seed = find_in_room(project, room, each.setup.base_candidate) if each.setup.base_candidate else None
        for member in members:
            member.start = seed or member.start
            member.last_call = None if each.setup.fresh_session else member.last_call
            for turn in (candidate for candidate in made if candidate.step == member_step(member.number)):
                member.start = turn
                member.turns.append(turn)
                # A call that was killed or turned away records no conversation, and leaves the earlier one valid.
                for call in calls:
                    if call.candidate == turn.id and (call.conversation or call.status == "completed"):
                        member.last_call = call
    return members


class MemberBriefing:
    """The prompt holds only what is new. The history holds the rest, for a member that cannot resume."""

    def __init__(self, run: ActiveRun, room: Room, member: Member, members: Sequence[Member]) -> None:
        self._run, self._room, self._member = run, room, member
        self._earlier = [turn for turn in member.turns if turn.run != run.id]
        peers = [[turn for turn in peer.turns if turn.run != run.id] for peer in members if peer is not member]
        heard = {name for turn in self._earlier if turn.status == "completed" for name in turn.after}
        self._seen = {member_of(turn): turn for turns in peers for turn in turns if turn.id in heard}
        self.news = [turns[-1] for turns in peers if turns and turns[-1].id not in heard]

    def prompt(self, *, is_resumed: bool) -> Prompt:
        news: Prompt = [_NEWS, *(self._peer(turn, self._seen) for turn in self.news)] if self.news else []
        return [
            *([] if self._earlier else self._goal(self._run.prompt)),
            *(self._missed() if is_resumed else []),
            *news,
            *self._own_files(),
            *(["The request for this round:"] if self._earlier or news else []),
            self._run.prompt,
        ]

    def history(self) -> list[tuple[Prompt, str]]:
        run_store, turns = self._run.run_store, self._earlier[-HISTORY_DEPTH:]
        exchanges: list[tuple[Prompt, str]] = []
        for turn in turns:
            asked = run_store.find(turn.run).prompt
            goal = self._goal(asked) if turn is turns[0] else []
            peers = [self._peer(seen, {}) for seen in self._seen.values()] if turn is turns[-1] else []
            replies = run_store.replies(turn)
            exchanges.append(([*goal, *peers, asked], "\n\n".join(replies)))
        return exchanges

    def _goal(self, asked: str) -> Prompt:
        return [] if asked == self._room.prompt else ["The overall task:", self._room.prompt]

    def _missed(self) -> Prompt:
        """A call that was turned away may have left no trace in the conversation."""
        missed: dict[str, None] = {}
        for turn in self._earlier:
            missed = {} if turn.status == "completed" else missed | {self._run.run_store.find(turn.run).prompt: None}
        missed.pop(self._run.prompt, None)
        return ["You were asked this too, and did not finish:", *missed] if missed else []

    def _peer(self, turn: Candidate, seen: Mapping[int, Candidate]) -> Quoted:
        before = seen.get(member_of(turn))
        title = f"Member {member_of(turn)}'s {turn.id}{' (interrupted)' * (turn.status == 'interrupted')}, "
        title += f"as changes to its {before.id}" if before else "as changes to the original files"
        return peer_work(self._run.workspaces, turn, before.commit if before else self._run.base, title)

    def _own_files(self) -> Prompt:
        start, turns = self._member.start, self._member.turns
        if start is None:
            return []
        if not turns or start != turns[-1]:
            return [f"Your files were replaced by those of member {member_of(start)}'s {start.id}. Read them again."]
        if start.status != "completed":
            return ["Your last turn did not finish. The files hold what you had done."]
        if start.verdict == "edits_tests" and not start.weakening:
            return [Quoted(f"Your work is marked {start.outcome}.")]
        return objections(self._run.workspaces, start, self._run.run_store.find(start.run).baseline)
