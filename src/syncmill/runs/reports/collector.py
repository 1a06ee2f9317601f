"""Sending a trace over OTLP/HTTP. It goes in protobuf, since Phoenix refuses JSON."""

import json
import threading
import urllib.error
import urllib.request
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from syncmill.config.integration import TraceSettings
from syncmill.runs.reports.otlp import Trace

_IDS = {"traceId", "spanId", "parentSpanId"}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses a redirect: it would take the headers elsewhere, and turn the POST into a GET that seems to succeed."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def send(trace: Trace, settings: TraceSettings) -> str | None:
    """Send a trace to the collector, and return why it did not arrive, if so.

    A thread does it, since a socket's timeout bounds neither a name look-up nor a slow answer.
    """
    try:
        body = _protobuf(trace)
    except ImportError:
        return "sending needs the `phoenix` extra: `pip install '.[phoenix]'` in syncmill's clone"
    faults: list[str | None] = []
    sender = threading.Thread(target=lambda: faults.append(_post(body, settings)), daemon=True)
    sender.start()
    try:
        sender.join(settings.timeout_seconds)
    except KeyboardInterrupt:
        return "it was interrupted"
    return faults[0] if faults else f"no answer in {settings.timeout_seconds:g} s"


def _protobuf(trace: Trace) -> bytes:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def with_binary_ids(fields: dict[str, Any]) -> dict[str, Any]:
        """Respell the ids among these fields. OTLP's JSON has them in hex, and protobuf's own in base64."""
        return fields | {key: b64encode(bytes.fromhex(fields[key])).decode() for key in fields.keys() & _IDS}

    message = ParseDict(json.loads(json.dumps(trace), object_hook=with_binary_ids), ExportTraceServiceRequest())
    return bytes(message.SerializeToString())


def _post(body: bytes, settings: TraceSettings) -> str | None:
    try:
        address = urlsplit(settings.endpoint)
        url = address._replace(path=address.path.rstrip("/") or "/v1/traces").geturl()
        request = urllib.request.Request(url, body, {**settings.headers, "Content-Type": "application/x-protobuf"})
        # Longer than the caller waits, so that silence is always reported in the caller's words.
        urllib.request.build_opener(_NoRedirects).open(request, timeout=settings.timeout_seconds + 1).close()
    except urllib.error.HTTPError as error:
        return f"the collector answered HTTP {error.code}"
    except urllib.error.URLError as error:
        return str(error.reason)
    except (OSError, HTTPException, ValueError) as error:
        return f"the request failed with {type(error).__name__}"  # its text can quote a header
    return None
