"""What a member brings to a round: its files, its conversation, and what it has yet to hear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import objections
from syncmill.engine.run import ActiveRun
from syncmill.model import Call, Candidate
from syncmill.rooms.candidates import find_in_room
from syncmill.rooms.room import Room, member_of, member_step
from syncmill.runs.conversation import HISTORY_DEPTH
from syncmill.state.project import Project

_NEWS = "Others work on this task too, in their own files. What is new from them, to use or not:"


@dataclass
class Member:
    """One of a room's members, as the rounds so far have left it."""

    number: int
    start: Candidate | None = None
    """Whose files it has, if not the base."""
    turns: list[Candidate] = field(default_factory=list)
    """Its candidates since the last fresh round."""
    last_call: Call | None = None
    """The one whose conversation it carries on."""


def trace_members(project: Project, room: Room) -> list[Member]:
    """Work out each member's state by replaying the rounds, up to and including the one being played."""
    members = [Member(number) for number in range(1, len(room.members) + 1)]
    for round_ in room.rounds:
        candidates = project.run_store.candidates(round_.run)
        calls = project.run_store.calls(round_.run)
        if not candidates and round_ != room.rounds[-1]:
            continue
        setup = round_.setup
        if setup.lineage == "fresh":
            members = [Member(member.number) for member in members]
        seed = find_in_room(project, room, setup.base_candidate) if setup.base_candidate else None
        for member in members:
            if seed:
                member.start = seed
            if setup.fresh_session:
                member.last_call = None
            for candidate in candidates:
                if candidate.step == member_step(member.number):
                    _add_turn(member, candidate, calls)
    return members


def _add_turn(member: Member, turn: Candidate, calls: Sequence[Call]) -> None:
    member.start = turn
    member.turns.append(turn)
    # A call that was killed or turned away records no conversation, and leaves the earlier one valid.
    for call in calls:
        if call.candidate == turn.id and (call.conversation or call.status == "completed"):
            member.last_call = call


class MemberBriefing:
    """What one member is told in a round.

    The prompt holds only what is new. The history holds the rest, for a member that cannot resume.
    """

    def __init__(self, run: ActiveRun, room: Room, member: Member, members: Sequence[Member]) -> None:
        self._run = run
        self._room = room
        self._member = member
        self._earlier = [turn for turn in member.turns if turn.run != run.id]
        """Its own turns before this round."""
        self._seen: dict[int, Candidate] = {}
        """By member, the last turn of each peer's that it has been shown."""
        self.news: list[Candidate] = []
        """The peers' latest turns that it has not been shown."""

        heard: set[str] = set()
        for turn in self._earlier:
            if turn.status == "completed":
                heard.update(turn.after)
        for peer in members:
            if peer is member:
                continue
            turns = [turn for turn in peer.turns if turn.run != run.id]
            self._seen |= {member_of(turn): turn for turn in turns if turn.id in heard}
            if turns and turns[-1].id not in heard:
                self.news.append(turns[-1])

    def prompt(self, *, is_resumed: bool) -> Prompt:
        """Write this round's prompt. `is_resumed` says that the member carries on its own conversation."""
        parts: list[str | Quoted] = []
        if not self._earlier:
            parts += self._goal(self._run.prompt)
        if is_resumed:
            parts += self._missed()
        if self.news:
            parts.append(_NEWS)
            parts += [self._peer(turn, self._seen) for turn in self.news]
        parts += self._own_files()
        parts += self._questions_of_others()
        if self._earlier or self.news:
            parts.append("The request for this round:")
        parts.append(self._run.prompt)
        return parts

    def history(self) -> list[tuple[Prompt, str]]:
        """Retell its latest earlier turns, each as what it was asked and what it replied."""
        run_store = self._run.run_store
        turns = self._earlier[-HISTORY_DEPTH:]
        exchanges: list[tuple[Prompt, str]] = []
        for turn in turns:
            asked = run_store.find(turn.run).prompt
            goal = self._goal(asked) if turn is turns[0] else []
            peers = [self._peer(seen, {}) for seen in self._seen.values()] if turn is turns[-1] else []
            replies = run_store.replies(turn)
            exchanges.append(([*goal, *peers, asked], "\n\n".join(replies)))
        return exchanges

    def _questions_of_others(self) -> Prompt:
        """Quote what its peers asked the user, since this round's request may be the answer."""
        questions = [Quoted(turn.question) for turn in self.news if turn.question]
        return ["They asked the user:", *questions] if questions else []

    def _goal(self, asked: str) -> Prompt:
        """State the room's task, unless that is what was asked."""
        return [] if asked == self._room.prompt else ["The overall task:", self._room.prompt]

    def _missed(self) -> Prompt:
        """Repeat the requests since its last completed turn.

        A call that was turned away may have left no trace in the conversation.
        """
        requests: list[str] = []
        for turn in self._earlier:
            if turn.status == "completed":
                requests.clear()
            else:
                requests.append(self._run.run_store.find(turn.run).prompt)
        missed = [request for request in dict.fromkeys(requests) if request != self._run.prompt]
        return ["You were asked this too, and did not finish:", *missed] if missed else []

    def _peer(self, turn: Candidate, seen: Mapping[int, Candidate]) -> Quoted:
        """Quote a peer's turn, as changes to the last one of that peer's in `seen`."""
        before = seen.get(member_of(turn))
        title = f"Member {member_of(turn)}'s {turn.id}"
        if turn.status == "interrupted":
            title += " (interrupted)"
        title += f", as changes to its {before.id}" if before else ", as changes to the original files"
        return self._run.peer_work(turn, before.commit if before else self._run.base, title)

    def _own_files(self) -> Prompt:
        """Say what it should know of the files that it starts from."""
        start = self._member.start
        turns = self._member.turns
        if start is None:
            return []
        if not turns or start != turns[-1]:
            return [f"Your files were replaced by those of member {member_of(start)}'s {start.id}. Read them again."]
        if start.status != "completed":
            return ["Your last turn did not finish. The files hold what you had done."]
        if start.verdict == "edits_tests" and not start.weakening:
            return [Quoted(f"Your work is marked {start.outcome}.")]
        return objections(self._run.workspaces, start, self._run.run_store.find(start.run).baseline)
