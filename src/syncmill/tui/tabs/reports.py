"""The Reports tab."""

from collections.abc import Sequence

from syncmill.state.project import Project
from syncmill.tui.text import Lines, heading, table
from syncmill.tui.view import Browser
from syncmill.views.report_text import SUMMARY_HEADER, report_facts, report_sections, summary_row
from syncmill.views.reports import report_document, report_summaries
from syncmill.views.runs import Document


class Reports(Browser):
    HEADER = SUMMARY_HEADER
    empty = "No reports yet. Each run has one: who did what, when and at what cost, without its prompt or its code."

    def fetch(self, project: Project, limit: int) -> list[Document]:
        return report_summaries(project, limit)

    def cells(self, row: Document) -> Sequence[object]:
        return summary_row(row)

    def describe(self, project: Project, row: Document) -> Lines:
        report = report_document(project, project.ledger.find(row["id"]))
        lines = table(("", ""), report_facts(report))[1:]
        for section in report_sections(report):
            lines += [*heading(section.title), *table(section.header, section.rows)]
        return lines
