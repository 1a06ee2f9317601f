"""Bringing the servers in one settings file into line with the plan, and leaving the rest of its text as it is."""

import json
import re

from syncmill.sync.disk import Unreadable
from syncmill.sync.mcp import shapes, switches
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.project.copies import Destinations, report_edited, subject_of
from syncmill.sync.project.differences import shared_length
from syncmill.sync.project.files import File
from syncmill.sync.project.lock import Layout, Record
from syncmill.sync.project.plan import ProjectPlan, ServerCopy, Step
from syncmill.sync.project.servers import described, dialect_of, open_servers
from syncmill.sync.project.tools import Place
from syncmill.sync.records import digest

_ONLY_LAYOUT = re.compile(r'[\s{}\[\]:,"=]*')


def edit_servers(plan: ProjectPlan, place: Place, destinations: Destinations) -> None:
    """Plan the edit of one settings file. One that cannot be edited is named, and keeps its records."""
    path = place.path
    wanted = {name: copy for (file, name), copy in plan.server_copies.items() if file == path}
    recorded = {name: records for (file, name), records in plan.records.items() if file == path and name}
    if not (wanted or recorded):
        return
    is_personal = plan.files.exists(path) and path not in plan.files.shared and not recorded
    if not destinations.allows(path, [path], is_personal=is_personal):
        return
    try:
        _ServerEdit(plan, place).carry_out(wanted, recorded)
    except Unreadable as fault:
        plan.leave_unread(path, fault)
        plan.new.records += [record for records in recorded.values() for record in records]
        if path in plan.old.layouts:
            plan.new.layouts[path] = plan.old.layouts[path]


class _ServerEdit:
    """The changes to one file, which reach the plan only if all of them can be made."""

    def __init__(self, plan: ProjectPlan, place: Place) -> None:
        self._plan = plan
        self._place = place
        self._dialect = dialect_of(place)
        self._before = plan.files.read(place.path)
        # OpenCode would add its `$schema` to a file that lacks it.
        self._preamble = self._dialect.channel_preamble if place.owner == "opencode" else ""
        self._file = open_servers(plan, place, None if self._before else self._preamble)
        self._records: list[Record] = []
        self._steps: list[Step] = []

    def carry_out(self, wanted: dict[str, ServerCopy], recorded: dict[str, list[Record]]) -> None:
        plan, path = self._plan, self._place.path
        first_text = self._file.text
        for name in dict.fromkeys([*wanted, *recorded]):
            self._settle(name, wanted.get(name), recorded.get(name, []))

        text: str | None = self._file.text
        layout = plan.old.layouts.get(path) if recorded else None
        if not self._records:
            text = self._restored(layout) if self._steps else text
        elif self._before is None:
            plan.new.layouts[path] = Layout(path, is_new=True)
        elif layout := layout if recorded else self._layout_of(first_text):
            plan.new.layouts[path] = layout
        if self._steps:
            is_executable = bool(self._before and self._before.is_executable)
            plan.edit(path, None if text is None else File(text.encode(), is_executable))
        plan.new.records += self._records
        plan.steps += self._steps

    def _settle(self, name: str, copy: ServerCopy | None, records: list[Record]) -> None:
        path = self._place.path
        present = self._file.entries.get(name)
        if any(map(self._plan.is_undecided, records)):
            self._records += records
        elif present is None:
            if copy:
                self._file.add(name, copy.entry)
                self._note(copy, Step("add", path, copy.subject))
        elif not records:
            self._plan.notice(f"server {name} is not copied to {path}, which has its own")
        elif copy and self._digest(present, copy.entry) == self._digest(copy.entry, copy.entry):
            self._note(copy)
        elif (ours := self._our_keys(present, copy, records)) is None:
            self._records += records
            texts = {path: described(self._plan, self._place, present)}
            if copy:
                texts[copy.subject.source] = described(self._plan, self._place, copy.entry)
            report_edited(self._plan, records[0], texts, has_original=copy is not None)
        elif copy:
            changes = {key: None for key in ours if key in present} | copy.entry
            self._file.update(name, {key: value for key, value in changes.items() if present.get(key) != value})
            self._note(copy, Step("update", path, copy.subject))
        else:
            self._file.remove(name)
            self._steps.append(Step("remove", path, subject_of(records[0])))

    def _note(self, copy: ServerCopy, step: Step | None = None) -> None:
        self._records.append(Record(self._place.path, *copy.subject, self._digest(copy.entry, copy.entry)))
        if step:
            self._steps.append(step)

    def _digest(self, entry: ServerEntry, written: ServerEntry) -> str:
        """Hash how an entry reaches its server, with its switches if any were `written`. Other keys are the team's."""
        keys = sorted(switches.switch_keys(self._dialect))
        lists = [entry.get(key) for key in keys] if any(key in written for key in keys) else []
        return digest(shapes.fingerprint(self._dialect, entry), json.dumps(lists, default=str))

    def _our_keys(self, present: ServerEntry, copy: ServerCopy | None, records: list[Record]) -> set[str] | None:
        """Return the keys of an entry that may be changed, or None if someone has edited them."""
        digests = {record.digest for record in records}
        connection = shapes.managed_keys(self._dialect)
        lists = switches.switch_keys(self._dialect)
        if self._digest(present, present) in digests:
            return connection | lists
        # A list that the team added to the copy stays, so the original's must not replace it.
        if self._digest(present, {}) in digests and (copy is None or lists.isdisjoint(copy.entry)):
            return connection
        return None

    def _bare(self, file: ServerFile) -> str:
        file.drop_empty_section(and_braces=False)
        return file.text

    def _layout_of(self, first_text: str) -> Layout | None:
        """Work out what taking the new copies out again would not give back."""
        file = open_servers(self._plan, self._place, self._file.text)
        for record in reversed(self._records):
            file.remove(record.name)
        bare = self._bare(file)
        start = shared_length(bare, first_text)
        tail = shared_length(bare[start:][::-1], first_text[start:][::-1])
        text = first_text[start : len(first_text) - tail]
        if bare == first_text or not _ONLY_LAYOUT.fullmatch(text.replace(self._dialect.section, "")):
            return None
        return Layout(self._place.path, digest=digest(bare), start=start, end=len(bare) - tail, text=text)

    def _restored(self, layout: Layout | None) -> str | None:
        """Return the text of a file whose last copy has gone, or None if the file should go too."""
        bare = self._bare(self._file)
        if layout is None:
            return bare
        if layout.is_new:
            return None if "".join(bare.split()) in ("", "{}", "".join(self._preamble.split())) else bare
        if layout.digest == digest(bare) and _ONLY_LAYOUT.fullmatch(layout.text.replace(self._dialect.section, "")):
            return bare[: layout.start] + layout.text + bare[layout.end :]
        return bare
