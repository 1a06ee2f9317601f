"""Sending traces, with the `phoenix` extra, to a collector on loopback."""

import socket
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from records_rig import collector, envelope, spans


def run_sending_to(cli, endpoint, **more):
    trace = {"enabled": True, "exporter": "otlp-http", "endpoint": endpoint, **more}
    cli.configure(integration={"report": {"enabled": True}, "trace": trace})
    cli.agents(broken="false", solo="touch x")
    return cli.json("run", "Work")


def status(code):
    def answer(request):
        request.send_response(code)
        request.send_header("Location", "/elsewhere")
        request.end_headers()

    return answer


def test_the_collector_gets_the_files_spans_in_protobuf(cli):
    with collector(status(200)) as (address, received):
        run = run_sending_to(cli, address, project_name="ours", headers={"authorization": "Bearer key"})
        cli("runs", "list")
    ((path, headers, body),) = received
    assert (path, headers["content-type"], headers["authorization"]) == (
        "/v1/traces",
        "application/x-protobuf",
        "Bearer key",
    )
    (resource,) = ExportTraceServiceRequest.FromString(body).resource_spans
    assert {each.key: each.value.string_value for each in resource.resource.attributes}[
        "openinference.project.name"
    ] == "ours"
    assert [
        (span.name, span.span_id.hex(), span.parent_span_id.hex(), [link.span_id.hex() for link in span.links])
        for span in resource.scope_spans[0].spans
    ] == [
        (span["name"], span["spanId"], span.get("parentSpanId", ""), [link["spanId"] for link in span["links"]])
        for span in spans(cli.state / "runs" / run["id"] / "trace.otlp.json")
    ]
    assert (run["notices"], envelope(cli, run["id"])["trace"]) == ([], "sent")


def assert_one_warning(cli, run, why):
    (notice,) = run["notices"]
    assert notice.startswith("the trace was not sent") and why in notice
    assert (run["state"], envelope(cli, run["id"])["trace"]) == ("pending", "unsent")
    assert spans(cli.state / "runs" / run["id"] / "trace.otlp.json")


@pytest.mark.parametrize("code", [302, 415])
def test_a_refusal_or_a_redirect_costs_one_warning(cli, code):
    with collector(status(code)) as (address, received):
        assert_one_warning(cli, run_sending_to(cli, address), f"HTTP {code}")
    assert len(received) == 1


def test_a_closed_port_costs_one_warning(cli):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        assert_one_warning(cli, run_sending_to(cli, f"http://127.0.0.1:{held.getsockname()[1]}"), "refused")


def test_an_answer_that_never_ends_is_not_waited_for(cli):
    over = threading.Event()

    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not over.wait(0.05):
            request.connection.send(b"x")

    with collector(drip) as (address, _):
        try:
            assert_one_warning(cli, run_sending_to(cli, address, timeout_seconds=0.3), "no answer in 0.3 s")
        finally:
            over.set()
