"""The four wire formats: read a request into a `Request`, write an `Answer` back out."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# CLIs splice their own notes into user messages; these are not what the user typed.
_INJECTED = re.compile(
    r"<(system-reminder|environment_context|session_context|turn_aborted|current_datetime)\b.*?</\1>"
    r"|^\[SYSTEM\] This run is not complete.*",
    re.S,
)


@dataclass
class Request:
    """What a rule can see of a conversation."""

    model: str
    tools: dict[str, Json] = field(default_factory=dict)  # tool name -> parameter schema
    prompt: str = ""  # the latest user text
    calls_made: int = 0  # tool calls the model has made since that text

    def saw_user(self, content: Any) -> None:
        parts = [{"text": content}] if isinstance(content, str) else content or []
        text = _INJECTED.sub("", "\n".join(p.get("text", "") for p in parts)).strip()
        if text:
            self.prompt, self.calls_made = text, 0


@dataclass(frozen=True)
class Call:
    """A tool call. String arguments mean a free-form tool."""

    name: str
    arguments: Json | str


@dataclass(frozen=True)
class Usage:
    """Tokens reported per response; `input` excludes `cache_read`."""

    input: int = 100
    cache_read: int = 400
    output: int = 20


@dataclass(frozen=True)
class Answer:
    model: str
    content: str | Call
    usage: Usage


@dataclass(frozen=True)
class Wire:
    name: str
    path: re.Pattern[str]
    parse: Callable[[Json], Request]
    whole: Callable[[Answer], Json]
    stream: Callable[[Json], Iterator[Json | str]]  # splits `whole` into server-sent events
    error: Callable[[int, str, str | None], Json]


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:16]


# Anthropic Messages


def _anthropic_parse(body: Json) -> Request:
    request = Request(body.get("model", ""))
    request.tools = {t["name"]: t.get("input_schema", {}) for t in body.get("tools", [])}
    for message in body["messages"]:
        content = message["content"]
        if message["role"] == "user":
            request.saw_user(content)
        elif isinstance(content, list):
            request.calls_made += sum(block["type"] == "tool_use" for block in content)
    return request


def _anthropic_whole(answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    block: Json = {"type": "text", "text": content}
    if isinstance(content, Call):
        block = {"type": "tool_use", "id": _new_id("toolu_"), "name": content.name}
        block["input"] = content.arguments
    return {
        "id": _new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [block],
        "stop_reason": "tool_use" if isinstance(content, Call) else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": usage.cache_read,
            "output_tokens": usage.output,
        },
    }


def _anthropic_stream(message: Json) -> Iterator[Json | str]:
    block = message["content"][0]
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _anthropic_error(status: int, message: str, code: str | None) -> Json:
    usual = {
        400: "invalid_request_error",
        401: "authentication_error",
        404: "not_found_error",
        429: "rate_limit_error",
        529: "overloaded_error",
    }
    kind = code or usual.get(status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


# OpenAI Responses


def _responses_tools(specs: list[Json]) -> Iterator[tuple[str, Json]]:
    for spec in specs:
        if "tools" in spec:
            yield from _responses_tools(spec["tools"])
        elif "name" in spec:
            yield spec["name"], spec.get("parameters", {})


def _responses_parse(body: Json) -> Request:
    request = Request(body.get("model", ""), dict(_responses_tools(body.get("tools") or [])))
    given = body["input"]
    items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        request.tools.update(_responses_tools(item.get("tools", [])))
        if item.get("role") == "user":
            request.saw_user(item["content"])
        elif item.get("type") in ("function_call", "custom_tool_call"):
            request.calls_made += 1
    return request


def _responses_whole(answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    item: Json = {"id": _new_id("item_"), "status": "completed"}
    if isinstance(content, str):
        part = {"type": "output_text", "text": content, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
    else:
        namespace, _, name = content.name.rpartition(".")  # as in `collaboration.spawn_agent`
        item |= {"call_id": _new_id("call_"), "name": name}
        if namespace:
            item["namespace"] = namespace
        if isinstance(content.arguments, str):
            item |= {"type": "custom_tool_call", "input": content.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(content.arguments)}
    return {
        "id": _new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.model,
        "status": "completed",
        "output": [item],
        "usage": {
            "input_tokens": usage.input + usage.cache_read,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.cache_read + usage.output,
        },
    }


def _responses_stream(response: Json) -> Iterator[Json | str]:
    item = response["output"][0]
    opening: Json = {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": response | opening}
    if item["type"] == "message":
        where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield {"type": "response.output_item.added", **where, "item": item | {"content": []}}
        yield {"type": "response.output_text.delta", **where, "delta": item["content"][0]["text"]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response}


def _openai_error(status: int, message: str, code: str | None) -> Json:
    usual = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
    kind = code or usual.get(status, "server_error")
    return {"error": {"type": kind, "code": kind, "message": message, "param": None}}


# OpenAI Chat Completions


def _chat_parse(body: Json) -> Request:
    functions = [tool["function"] for tool in body.get("tools") or []]
    request = Request(body.get("model", ""), {f["name"]: f.get("parameters", {}) for f in functions})
    for message in body["messages"]:
        if message["role"] == "user":
            request.saw_user(message["content"])
        request.calls_made += len(message.get("tool_calls") or [])
    return request


def _chat_whole(answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    message: Json = {"role": "assistant", "content": content}
    if isinstance(content, Call):
        function = {"name": content.name, "arguments": json.dumps(content.arguments)}
        call = {"index": 0, "id": _new_id("call_"), "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    finish = "tool_calls" if isinstance(content, Call) else "stop"
    return {
        "id": _new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": answer.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": usage.input + usage.cache_read,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.cache_read + usage.output,
        },
    }


def _chat_stream(completion: Json) -> Iterator[Json | str]:
    choice = completion["choices"][0]
    chunk = completion | {"object": "chat.completion.chunk"}
    first = {"index": 0, "delta": choice["message"], "finish_reason": None}
    yield chunk | {"choices": [first], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield "[DONE]"


# Gemini


def _gemini_parse(body: Json) -> Request:
    request = Request(body.get("model", ""))
    for group in body.get("tools", []):
        for function in group.get("functionDeclarations", []):
            request.tools[function["name"]] = function.get("parametersJsonSchema", {})
    for content in body["contents"]:
        if content.get("role") == "user":
            request.saw_user(content["parts"])
        request.calls_made += sum("functionCall" in part for part in content["parts"])
    return request


def _gemini_whole(answer: Answer) -> Json:
    content, usage = answer.content, answer.usage
    part: Json = {"text": content}
    if isinstance(content, Call):
        part = {"functionCall": {"name": content.name, "args": content.arguments}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": answer.model,
        "usageMetadata": {
            "promptTokenCount": usage.input + usage.cache_read,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.input + usage.cache_read + usage.output,
        },
    }


def _gemini_stream(response: Json) -> Iterator[Json | str]:
    yield response


def _gemini_error(status: int, message: str, code: str | None) -> Json:
    usual = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
    kind = code or usual.get(status, "INTERNAL")
    return {"error": {"code": status, "message": message, "status": kind}}


WIRES = (
    Wire(
        "anthropic", re.compile(r"/messages$"), _anthropic_parse, _anthropic_whole, _anthropic_stream, _anthropic_error
    ),
    Wire("responses", re.compile(r"/responses$"), _responses_parse, _responses_whole, _responses_stream, _openai_error),
    Wire("chat", re.compile(r"/chat/completions$"), _chat_parse, _chat_whole, _chat_stream, _openai_error),
    Wire(
        "gemini",
        re.compile(r"/models/(?P<model>[^/:]+):(?:streamG|g)enerateContent$"),
        _gemini_parse,
        _gemini_whole,
        _gemini_stream,
        _gemini_error,
    ),
)
