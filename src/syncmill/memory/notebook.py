"""The notes within one project's reach: its own, and the user's global ones."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import Backend, open_backend
from syncmill.memory.note import GLOBAL, SHARED, TEXT_MAX_BYTES, Hit, Note, note_id, private, space
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask

_BOOST = 1.5
_STALE_PROBE_SECONDS = 600
_SPARE_HITS = 20
_SPARE_MAX = 2000


def require_storable(text: str) -> None:
    """Raise ValueError if the text cannot be a note or a tag."""
    if not text.strip():
        raise ValueError("the text is empty")
    if len(text.encode()) > TEXT_MAX_BYTES:  # which also refuses what is not UTF-8
        raise ValueError("the text is over 64 KiB")


class Notebook:
    """A backend, seen from one project: it writes to that project's scope, and also reads the global one."""

    def __init__(self, backend: Backend, project_id: str | None) -> None:
        self.backend = backend
        self.secrets: Collection[str] = ()
        """The values to mask in a new note, besides what has a secret's shape."""
        self.scope = project_id or GLOBAL
        """Where new notes go."""
        self.scopes = list(dict.fromkeys([self.scope, GLOBAL]))

    def draft(self, text: str, tags: Iterable[str] = (), agent: str | None = None) -> Note:
        """Make a person's note, without storing it. Raises ValueError if it cannot be stored."""
        tags = tuple(dict.fromkeys(tags))
        for part in (text, *tags):
            require_storable(part)
        text = mask(text, self.secrets)
        namespace = private(agent) if agent else SHARED
        return Note(
            id=note_id(space(self.scope, namespace), text),
            text=text,
            scope=self.scope,
            namespace=namespace,
            tags=tuple(mask(tag, self.secrets) for tag in tags),
            created=time.time(),
            agent=agent,
            durable=True,
        )

    def search(
        self, query: str, agents: Sequence[str], tags: Sequence[str], limit: int, *, offered_only: bool = False
    ) -> list[Hit]:
        """Search the shared notes and these agents' own.

        What was applied or promoted is raised, and what failed comes last.
        """
        namespaces = [SHARED, *map(private, agents)]
        spaces = [space(scope, namespace) for scope in self.scopes for namespace in namespaces]
        query = query.encode(errors="replace").decode()
        wanted = limit + _SPARE_HITS
        # A task that failed many times must not crowd out the note on how it is done.
        while True:
            hits = self.backend.search(query, spaces, tags, wanted)
            found_all = len(hits) < wanted
            hits = [hit for hit in hits if hit.note.reach in namespaces]
            found_enough = sum(hit.note.is_offered for hit in hits) >= limit
            if found_all or found_enough or wanted > limit + _SPARE_MAX:
                break
            wanted *= 4
        if offered_only:
            hits = [hit for hit in hits if hit.note.is_offered]
        return sorted(map(_boosted, hits), key=lambda hit: (not hit.note.is_offered, -hit.score))[:limit]

    def notes(self) -> list[Note]:
        """List the notes of its own scope, newest first."""
        return sorted(self.backend.scan(self.scope), key=lambda note: note.created)[::-1]

    def find(self, prefix: str) -> Note:
        """Find the one note within reach whose id starts with the prefix, or raise a Problem."""
        prefix = prefix.encode(errors="replace").decode()
        exact = self.backend.get(prefix)
        if exact and exact.scope in self.scopes:
            return exact
        found: list[Note] = []
        for scope in self.scopes:
            found += [note for note in self.backend.scan(scope) if note.id.startswith(prefix)]
        if len(found) == 1 and prefix:
            return found[0]
        cause = f"{prefix!r} fits {len(found)} notes" if found else f"there is no note {prefix!r} here"
        raise Problem(cause, "`syncmill memory list` shows the ids; add `--global` for those of your own.")

    def promote(self, note: Note, scope: str) -> Note:
        """Vouch for a note: share it with every agent, and keep it offered whatever becomes of its run."""
        promoted = replace(note, scope=scope, namespace=SHARED, durable=True, outcome=None)
        self.backend.put([promoted])
        return promoted

    def probe(self) -> None:
        """Write, read back, search and delete. A backend can open well and still do none of these."""
        word = "probe" + "".join(chr(ord("a") + byte % 26) for byte in os.urandom(8))
        note = Note(note_id(word), f"A health check: {word}", "probe", created=time.time())
        self.backend.put([note])
        try:
            hits = self.backend.search(note.text, [note.space], (), 5)
            works = self.backend.get(note.id) == note and note in [hit.note for hit in hits]
        finally:
            # A probe that was killed has left its note.
            stale = note.created - _STALE_PROBE_SECONDS
            probes = self.backend.scan("probe")
            self.backend.delete([probe.id for probe in probes if probe == note or probe.created < stale])
        if not works:
            raise Problem("the memory does not give back what was written", 'Try `[memory] backend = "builtin"`.')


def _boosted(hit: Hit) -> Hit:
    if hit.note.durable or hit.note.outcome == "applied":
        return hit._replace(score=hit.score * _BOOST)
    return hit


@contextmanager
def open_notebook(settings: MemorySettings, project_id: str | None) -> Iterator[Notebook]:
    with open_backend(settings) as backend:
        yield Notebook(backend, project_id)
