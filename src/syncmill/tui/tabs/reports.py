"""The Reports tab."""

from collections.abc import Sequence
from typing import ClassVar

from syncmill.state.project import Project
from syncmill.tui.text import Lines, heading, table
from syncmill.tui.view import Browser, Keys, key
from syncmill.views.report_text import SUMMARY_HEADER, report_facts, report_sections, summary_row
from syncmill.views.reports import all_reports, report_document, report_summaries
from syncmill.views.runs import Document


class Reports(Browser[Document]):
    HEADER = SUMMARY_HEADER
    BINDINGS: ClassVar[Keys] = [
        key("a", "all", "All projects", "Add or hide the saved reports of other projects and of pruned runs")
    ]
    empty = "No reports yet. Each run has one: who did what, when and at what cost, without its prompt or its code."
    _shows_all = False
    _last: tuple[Document, Document] = ({}, {})
    """A row and its report, whose digest took the whole patch."""

    def fetch(self, project: Project, limit: int) -> list[Document]:
        found = all_reports(project, project.settings)[:limit] if self._shows_all else report_summaries(project, limit)
        return [each | {"key": f"{each['project']} {each['id']} {each['created']}"} for each in found]

    def key_of(self, row: Document) -> str:
        return str(row["key"])

    def state_of(self, row: Document) -> str:
        return str(row["state"])

    def cells(self, row: Document) -> Sequence[object]:
        return summary_row(row)

    def describe(self, project: Project, row: Document) -> Lines:
        if row != self._last[0] or row["state"] == "running":
            is_saved = "schema_version" in row
            self._last = row, row if is_saved else report_document(project, project.run_store.find(row["id"]))
        lines = table(("", ""), report_facts(self._last[1]))[1:]
        for section in report_sections(self._last[1]):
            lines += [*heading(section.title), *table(section.header, section.rows)]
        return lines

    def action_all(self) -> None:
        self._shows_all = not self._shows_all
        self.listing.caption("with saved reports" * self._shows_all)
        self.shell.wake()
