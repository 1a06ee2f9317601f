"""Reading saved records, a collector on loopback, and a `claude` that reports tool calls."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def envelope(cli, run_id):
    return json.loads((cli.state / "runs" / run_id / "envelope.json").read_text())


def spans(path):
    """Each with its attributes as a table, and its parent and links as spans. A link to another trace is None."""
    (resource,) = json.loads(path.read_text())["resourceSpans"]
    found = {span["spanId"]: span for span in resource["scopeSpans"][0]["spans"]}
    for span in found.values():
        span["parent"] = found[span["parentSpanId"]] if "parentSpanId" in span else None
        span["causes"] = [found.get(link["spanId"]) for link in span["links"]]
        span["values"] = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
        assert int(span["startTimeUnixNano"]) <= int(span["endTimeUnixNano"])
    return list(found.values())


def outline(found):
    """A line for each span: its name, how it failed, its parent unless that is the root, and its links."""

    def named(span):
        if span is None:
            return "(earlier)"
        return span["name"] + (f"!{span['status']['message']}" if span["status"]["code"] == 2 else "")

    return [
        named(span)
        + (f" in {named(span['parent'])}" if span["parent"] and span["parent"]["parent"] else "")
        + "".join(f" after {named(cause)}" for cause in span["causes"])
        for span in found
    ]


def claude_with_tools(cli, script, *calls):
    """Each call is a tool's name, and whether it fails."""
    events = []
    for number, (name, fails) in enumerate(calls):
        use = {"type": "tool_use", "id": f"t{number}", "name": name, "input": {"command": "BODY"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "BODY", "is_error": fails}
        events += [
            {"type": "assistant", "message": {"content": [use]}},
            {"type": "user", "message": {"content": [result]}},
        ]
    (cli.home / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    cli.fake_claude(script)
    program = cli.home / "bin/claude"
    program.write_text(program.read_text().replace("exec ", "cat ~/events; exec "))


@contextmanager
def collector(answer):
    """Yields its address and the requests that it has had. `answer` gets each request's handler."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()
