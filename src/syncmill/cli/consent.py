"""Putting a question to the user at a terminal."""

import sys

import click

from syncmill.cli.output import note
from syncmill.system.consent import NeedsConsent, Question, agree, is_in_workspace
from syncmill.system.problem import Problem


def can_ask() -> bool:
    """True if the user can see a question and answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not is_in_workspace())


def ask(question: Question) -> bool:
    """Ask a question, and remember a yes. Enter alone is a no."""
    for line in question.lines:
        note(line)
    # Click's own prompt writes to stdout, which may be meant for JSON.
    click.echo(f"{question.text} [y/N] ", nl=False, err=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        return False
    agree(question.record, question.terms)
    return True


def is_settled_by_asking(problem: Problem | None) -> bool:
    """Ask the question that stopped an action, if one did and there is a terminal. True if the user said yes."""
    return isinstance(problem, NeedsConsent) and can_ask() and ask(problem.question)
