"""Spans in OTLP's JSON form: one trace for each invocation of a run."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from syncmill import __version__
from syncmill.model import Run
from syncmill.runs.reports.spans import Attributes, Span

Trace = dict[str, Any]

_KIND_INTERNAL = 1
_STATUS_OK = 1
_STATUS_ERROR = 2


def traces(run: Run, spans: Iterable[Span], project_name: str) -> list[Trace]:
    """Group spans into a trace for each invocation, oldest first. A root must come before the spans under it."""
    roots: dict[int, Span] = {}
    written: dict[int, list[Trace]] = {}
    for span in spans:
        root = roots.setdefault(span.invocation, span)
        parent = span.parent or root
        links = list(span.links)
        # A parent must be in the same trace, so one from before a resume becomes a link.
        if parent.invocation != span.invocation:
            links.append(parent)
            parent = root
        written.setdefault(span.invocation, []).append(_span(run, span, None if span is root else parent, links))
    return [_trace(trace_spans, project_name) for trace_spans in written.values()]


def _trace(spans: list[Trace], project_name: str) -> Trace:
    resource: Attributes = {
        "service.name": "syncmill",
        "service.version": __version__,
        "openinference.project.name": project_name,
    }
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _attributes(resource)},
                "scopeSpans": [{"scope": {"name": "syncmill", "version": __version__}, "spans": spans}],
            }
        ]
    }


def _ids(run: Run, span: Span) -> dict[str, str]:
    """Derive a span's ids, which are the same whenever the trace is written again."""

    def derived(*parts: object) -> str:
        return sha256(ascii((run.project, run.id, run.created, *parts)).encode()).hexdigest()

    return {"traceId": derived(span.invocation)[:32], "spanId": derived(span.invocation, span.key)[:16]}


def _span(run: Run, span: Span, parent: Span | None, links: Iterable[Span]) -> Trace:
    ids = _ids(run, span)
    if parent:
        ids["parentSpanId"] = _ids(run, parent)["spanId"]
    return {
        **ids,
        "name": span.name,
        "kind": _KIND_INTERNAL,
        "startTimeUnixNano": str(round(span.started * 10**6) * 1000),
        "endTimeUnixNano": str(round(span.ended * 10**6) * 1000),
        "status": {"code": _STATUS_ERROR, "message": span.error} if span.error else {"code": _STATUS_OK},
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
