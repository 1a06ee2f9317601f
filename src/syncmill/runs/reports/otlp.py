"""Spans in OTLP's JSON form: one trace for each invocation of a run."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from syncmill import __version__
from syncmill.model import Run
from syncmill.runs.reports.spans import Attributes, Span

Trace = dict[str, Any]

_INTERNAL, _OK, _ERROR = 1, 1, 2


def traces(run: Run, spans: Iterable[Span], project_name: str) -> list[Trace]:
    """The first invocation's first. A root comes before the spans under it."""
    roots, written = dict[int, Span](), dict[int, list[Trace]]()
    for span in spans:
        root = roots.setdefault(span.invocation, span)
        # A parent must be in the same trace, so one from before a resume becomes a link.
        has_parent = span.parent and span.parent.invocation == span.invocation
        parent = None if span is root else span.parent if has_parent else root
        links = [*span.links, *([span.parent] if span.parent and not has_parent else [])]
        written.setdefault(span.invocation, []).append(_span(run, span, parent, links))
    resource = {"service.name": "syncmill", "service.version": __version__, "openinference.project.name": project_name}
    return [
        {
            "resourceSpans": [
                {
                    "resource": {"attributes": _attributes({**resource})},
                    "scopeSpans": [{"scope": {"name": "syncmill", "version": __version__}, "spans": each}],
                }
            ]
        }
        for each in written.values()
    ]


def _ids(run: Run, span: Span) -> dict[str, str]:
    def derived(*parts: object) -> str:
        return sha256(ascii((run.project, run.id, run.created, *parts)).encode()).hexdigest()

    return {"traceId": derived(span.invocation)[:32], "spanId": derived(span.invocation, span.key)[:16]}


def _span(run: Run, span: Span, parent: Span | None, links: Iterable[Span]) -> Trace:
    return {
        **_ids(run, span),
        **({"parentSpanId": _ids(run, parent)["spanId"]} if parent else {}),
        "name": span.name,
        "kind": _INTERNAL,
        "startTimeUnixNano": str(round(span.started * 10**6) * 1000),
        "endTimeUnixNano": str(round(span.ended * 10**6) * 1000),
        "status": {"code": _ERROR, "message": span.error} if span.error else {"code": _OK},
        "attributes": _attributes({"openinference.span.kind": span.kind, "syncmill.run_id": run.id, **span.attributes}),
        "links": [_ids(run, link) for link in links],
    }


def _attributes(attributes: Attributes) -> list[Trace]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items() if value is not None]


def _value(value: str | float | bool) -> Trace:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
    return {"stringValue": value}
