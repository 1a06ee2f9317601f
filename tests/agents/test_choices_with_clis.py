"""A run's model, effort and attachments, as they arrive in the model's request from each real CLI."""

import json
import re
import struct
import zlib

import pytest

from agents.rig import AGENTS, key


def png():
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", 32, 32, 8, 2, 0, 0, 0)
    rows = (b"\0" + b"\xff\0\0" * 32) * 32
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


MODELS = {
    "claude": "claude-opus-4-6",
    "codex": "gpt-5.5",
    "kimi-code": "seeing",
    "gemini": "gemini-2.5-flash",
    "opencode": "stub/seeing:8b",
    "qwen": "qwen3-vl-plus",
}
SENT_AS = MODELS | {"kimi-code": "kimi-k2.5", "opencode": "seeing:8b"}
LOW_EFFORT = {"gemini": '"thinkingBudget": 1024'}
# An image, as each of the four wires carries one.
IMAGES = ('"type": "image"', '"type": "input_image"', '"type": "image_url"', '"inlineData"')
# How the two begin in Base64. Qwen converts an image to JPEG.
PNG_OR_JPEG = re.compile("iVBORw0KGg|/9j/")
READS = {
    "claude": ("Read", "file_path"),
    "kimi-code": ("Read", "path"),
    "gemini": ("read_file", "file_path"),
    "opencode": ("read", "filePath"),
    "qwen": ("read_file", "file_path"),
}
OPENS_IMAGES = {"kimi-code": ("ReadMediaFile", "path"), "gemini": ("read_file", "file_path")}


def add_models_that_see(rig):
    with (rig.home / ".kimi-code/config.toml").open("a") as config:
        config.write('[models.seeing]\nprovider = "stub"\nmodel = "kimi-k2.5"\nmax_context_size = 262144\n')
        config.write('capabilities = ["image_in", "thinking", "tool_use"]\n')
    path = rig.home / ".config/opencode/opencode.json"
    settings = json.loads(path.read_text())
    settings["provider"]["stub"]["models"]["seeing:8b"] = {
        "modalities": {"input": ["text", "image"], "output": ["text"]},
        "variants": {"low": {"reasoningEffort": "low"}},
    }
    path.write_text(json.dumps(settings))


def attach(rig):
    (rig.home / "my shot.png").write_bytes(png())
    (rig.home / "log.txt").write_text("words-in-the-log\n")
    return ["--attach", rig.home / "my shot.png", "--attach", rig.home / "log.txt"]


def images_in(request):
    body = json.dumps({name: part for name, part in request["body"].items() if name != "tools"})
    return sum(body.count(mark) for mark in IMAGES)


def has_low_effort(agent, request):
    return LOW_EFFORT.get(agent, 'effort": "low"') in json.dumps(request["body"])


@pytest.mark.parametrize("agent", AGENTS)
def test_the_model_the_effort_and_the_attachments_arrive_and_a_follow_up_keeps_them(start_rig, agent):
    steps = [{"shell": "touch looked"}]
    if agent in OPENS_IMAGES:
        tool, parameter = OPENS_IMAGES[agent]
        steps.append({"tool": tool, "input": {parameter: r"\2"}})
    if agent in READS:
        tool, parameter = READS[agent]
        steps.append({"tool": tool, "input": {parameter: r"\1"}})
    rig = start_rig({"match": "Go on", "steps": []}, {"match": r"(/\S+/log\.txt)\s+(/\S+\.png)", "steps": steps})
    add_models_that_see(rig)

    run = rig.json("run", "-a", f"{agent}:{MODELS[agent]}:low", *attach(rig), "Look at this")
    request = rig.requests(agent)[-1]
    assert request["model"] == SENT_AS[agent]
    assert has_low_effort(agent, request), {name: str(part)[:300] for name, part in request["body"].items()}
    assert images_in(request) == 1 and PNG_OR_JPEG.search(json.dumps(request["body"]))
    assert agent not in READS or "words-in-the-log" in rig.sent(agent)
    made = run["candidates"][0]
    assert (made["files"], made["effort"], made["requested_model"]) == (["looked"], "low", MODELS[agent])
    assert made["model"].endswith(SENT_AS[agent])
    assert not [notice for notice in run["notices"] if "from your environment" not in notice]

    requests_before = len(rig.requests(agent))
    follow_up = rig.json("continue", "Go on")
    request = rig.requests(agent)[-1]
    assert (request["model"], has_low_effort(agent, request)) == (SENT_AS[agent], True)
    assert follow_up["calls"][0]["session"] == run["calls"][0]["session"] and images_in(request) <= 1
    assert follow_up["tokens"]["input"] == 500 * (len(rig.requests(agent)) - requests_before)


def test_the_user_is_told_what_a_model_does_not_get(start_rig):
    rig = start_rig({"steps": [{"shell": "touch done"}]})
    agents = ("-a", "kimi-code", "-a", "opencode::deep", "-a", "gemini:gemini-3-pro-preview:low")
    rig.variables["SYNCMILL_SANDBOX_BACKEND"] = "landlock"
    run = rig.json("run", "-s", "compete", *agents, *attach(rig), "Look at this")
    assert sorted(notice.partition(";")[0] for notice in run["notices"] if "environment" not in notice) == [
        "gemini never opened my_shot.png, though it was asked to",
        "kimi-code did not see my_shot.png, since stub-model is not set up for images",
        "opencode did not see my_shot.png, since stub/stub-model is not set up for images",
        "opencode ignored the effort 'deep', since stub/stub-model has no variants",
    ]
    thinking = rig.requests("gemini")[-1]["body"]["generationConfig"]["thinkingConfig"]
    assert thinking == {"includeThoughts": True, "thinkingLevel": "LOW"}


@pytest.mark.parametrize("agent", ["kimi-code", "gemini", "opencode"])
def test_each_request_is_reported_with_its_model(start_rig, agent):
    rig = start_rig({"steps": [{"shell": "true"}]})
    reply = rig.ask(agent, "Do it")
    model = {"kimi-code": "stub-model", "gemini": "gemini-2.5-pro", "opencode": "stub/stub-model"}[agent]
    assert reply.model == model
    assert [(made.model, made.input, made.cached, made.output) for made in reply.requests] == [
        (model, 500, 400, 20)
    ] * 2


def test_kimis_question_ends_its_call_and_the_answer_goes_to_the_same_conversation(start_rig):
    choices = [{"label": "Postgres", "description": "A server"}, {"label": "SQLite", "description": "A file"}]
    question = {"questions": [{"question": "Which database?", "header": "Database", "options": choices}]}
    asks = [{"tool": "AskUserQuestion", "input": question}, {"sleep": 1}, {"shell": "touch guessed"}]
    rig = start_rig(
        {"match": "Take the second", "steps": [{"shell": "touch answered"}]}, {"key": key("kimi-code"), "steps": asks}
    )
    run = rig.json("run", "-a", "kimi-code", "Add a store")
    assert (run["state"], run["candidates"][0]["files"]) == ("needs_input", [])
    assert run["question"] == "Which database?\n- Postgres: A server\n- SQLite: A file"
    answered = rig.json("continue", "Take the second")
    assert answered["candidates"][0]["files"] == ["answered"]
    assert answered["calls"][0]["session"] == run["calls"][0]["session"]
