"""Reading what `codex exec --json` prints, and what it leaves only in the conversation's file."""

from pathlib import Path

from syncmill.agents.codex_items import read_item
from syncmill.agents.driver import Event
from syncmill.agents.jsonl_tail import JsonlTail
from syncmill.agents.loose_json import at, count_at, text_at
from syncmill.agents.model_driver import ModelDriver, add_usage
from syncmill.model import ModelRequest, Usage
from syncmill.system.regex import regex

_THREAD_ID = regex(r"[\w-]+")


class ExecReader:
    """Reads one call of `codex exec` into its driver's reply."""

    def __init__(self, driver: ModelDriver, home: Path) -> None:
        self._driver = driver
        self._reply = driver.reply
        self._home = home
        self._tail = JsonlTail()
        self._files: list[Path] = []

    def pass_over_earlier_calls(self) -> None:
        """Skip what a resumed conversation's file holds before the launch."""
        if self._driver.request.fork:
            return
        self._files = self._files_of(self._driver.resumed)
        for path in self._files:
            for _ in self._tail.new_records(path):
                pass

    def on_event(self, event: Event) -> None:
        driver = self._driver
        self.read_conversation()
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self._reply.session = thread
                # Given an id that is not a UUID, Codex quietly starts a new conversation.
                if driver.resumed and not driver.request.fork and thread != driver.resumed:
                    driver.failed_as("session", f"no conversation {driver.resumed}")
            case {"type": "item.started" | "item.completed", "item": item}:
                read_item(driver, item, has_ended=event["type"] == "item.completed")
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                driver.retrying(message.partition("(")[2].removesuffix(")") or message, None)
            case {"type": "turn.completed"}:
                self._reply.finished = True
                driver.used_in_session(_usage(at(event, "usage")))
            case {"type": "turn.failed"}:
                self._reply.finished = True
                driver.failed(text_at(event, "error", "message"))

    def read_conversation(self) -> None:
        """Take the model, and each request's tokens, from what the conversation's file has gained.

        The stream names no model, and gives tokens only as a sum at the end, which an interrupted call never reaches.
        """
        self._files = self._files or self._files_of(self._reply.session)
        for path in self._files:
            for record in self._tail.new_records(path):
                self._on_record(text_at(record, "type"), at(record, "payload"))

    def _on_record(self, kind: str, payload: object) -> None:
        if kind == "turn_context":
            self._reply.model = text_at(payload, "model") or None
        # A fork's file may begin with the records of its original.
        elif kind == "token_usage_record" and text_at(payload, "thread_id") == self._reply.session:
            usage = _usage(at(payload, "usage"))
            written = count_at(payload, "usage", "cache_write_input_tokens")
            model = text_at(payload, "model") or self._reply.model
            self._reply.requests.append(ModelRequest(model, usage.input, usage.cached, written, usage.output))
            if not self._reply.finished:  # else the stream has given the sum
                self._driver.used(usage)
                self._reply.totals = add_usage(self._driver.earlier, self._reply.usage or Usage())

    def _files_of(self, thread: str | None) -> list[Path]:
        if not thread or not _THREAD_ID.fullmatch(thread):
            return []
        return [path for path in self._home.glob(f"sessions/*/*/*/*{thread}*.jsonl") if path.is_file()]


def _usage(usage: object) -> Usage:
    return Usage(
        count_at(usage, "input_tokens"),
        count_at(usage, "cached_input_tokens"),
        count_at(usage, "output_tokens"),
    )
