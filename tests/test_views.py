"""The typed views agree with the JSON that the commands print."""

import msgspec

from syncmill.views.envelopes import ReportSummary, ReportView
from syncmill.views.runs import Comparison, RunView


def through(view_type, printed):
    return msgspec.json.decode(msgspec.json.encode(msgspec.convert(printed, view_type)))


def test_a_run_and_its_report_pass_through_their_views_unchanged(cli):
    cli.agents(first="echo one > shared; touch own", second="echo two > shared")
    run = cli.json("run", "-s", "compete", "--gate", "true", "Work")
    compared = cli.json("compare")
    report = cli.json("report", "show")
    reports = cli.json("report", "list")

    assert msgspec.convert(run, RunView).candidates[0].checks[0].passed
    assert through(RunView, run) == run
    assert through(Comparison, compared) == compared
    # The envelope is written apart from its view, so a field that is added to only one of them shows here.
    assert through(ReportView, report) == report
    assert through(list[ReportSummary], reports) == reports
