"""The Reports tab."""

from collections.abc import Sequence
from typing import ClassVar

from syncmill.state.project import Project
from syncmill.tui.keys import Keys, key
from syncmill.tui.text import Lines, bare_table, heading, table
from syncmill.tui.view import Browser
from syncmill.views.envelopes import ReportSummary, ReportView
from syncmill.views.report_text import SUMMARY_HEADER, report_facts, report_sections, summary_row
from syncmill.views.reports import all_reports, report_summaries, run_report


class Reports(Browser[ReportSummary]):
    """The runs' reports."""

    HEADER = SUMMARY_HEADER
    BINDINGS: ClassVar[Keys] = [key("filter", "Add or hide the saved reports of other projects and of pruned runs")]
    empty = "No reports yet. Each run has one: who did what, when and at what cost, without its prompt or its code."
    _shows_all = False
    _last: tuple[ReportSummary, ReportView] | None = None
    """A row and its report, whose digest took the whole patch."""

    def fetch(self, project: Project, limit: int) -> list[ReportSummary]:
        found = all_reports(project, project.settings)[:limit] if self._shows_all else report_summaries(project, limit)
        return [report.view for report in found]

    def key_of(self, row: ReportSummary) -> str:
        return f"{row.project} {row.id} {row.created}"

    def state_of(self, row: ReportSummary) -> str:
        return row.state

    def cells(self, row: ReportSummary) -> Sequence[object]:
        return summary_row(row)

    def describe(self, project: Project, row: ReportSummary) -> Lines:
        report = self._whole_report(project, row)
        lines = bare_table(list(report_facts(report)))
        for section in report_sections(report):
            lines += [*heading(section.title), *table(section.header, section.rows)]
        return lines

    def _whole_report(self, project: Project, row: ReportSummary) -> ReportView:
        if isinstance(row, ReportView):  # a saved report is listed whole
            return row
        if self._last is None or row != self._last[0] or row.state == "running":
            self._last = row, run_report(project, project.run_store.find(row.id)).view
        return self._last[1]

    def action_filter(self) -> None:
        self._shows_all = not self._shows_all
        self.listing.caption("with saved reports" if self._shows_all else "")
        self.shell.wake()
