"""Telling a provider's limits apart, and resting no more than a limit covers."""

import pytest

from syncmill.agents.failures import diagnose, limited_model


@pytest.mark.parametrize(
    ("message", "status", "kind", "model"),
    [
        (
            "API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited",
            429,
            "rate_limit",
            None,
        ),
        ("You've hit your rate limit. Slow down.", 429, "rate_limit", None),
        ("You're out of extra usage. Add more at claude.ai/settings/usage", 400, "quota", None),
        ("You hit your spend cap set by the owner of your workspace.", None, "quota", None),
        ("You've hit your org's monthly spend limit", None, "quota", None),
        ("This request requires more credits, or fewer max_tokens.", None, "quota", None),
        ("You've hit your session limit · resets 3pm", 429, "quota", None),
        ("You've hit your Opus limit · resets 3pm", 429, "quota", "opus"),
        ("You've reached your Fable limit for this week. Switch models?", 429, "quota", "fable"),
        (
            "You\u2019ve hit your usage limit for gpt-5.5. Switch to another model now, or wait.",
            None,
            "quota",
            "gpt-5.5",
        ),
        ("You have exhausted your daily quota on this model.", 429, "quota", ""),
        ("Quota exceeded for metric: requests, limit: 0, model: gemini-2.5-pro", 429, "quota", "gemini-2.5-pro"),
        ("Selected model is at capacity. Please try a different model.", None, "server", None),
        ("No capacity available for model x on the server", 429, "server", None),
        ("Your access token could not be refreshed because your refresh token was already used.", None, "auth", None),
        ("OAuth token has expired · Please run /login", None, "auth", None),
        ("You have reached your context limit", 400, "error", None),
    ],
)
def test_a_message_gives_the_kind_and_the_model(message, status, kind, model):
    assert (diagnose(message, 0, status).kind, limited_model(message)) == (kind, model)


@pytest.mark.parametrize(
    ("met_by", "limit", "resting", "free"),
    [
        (None, "You've hit your Opus limit", "claude-opus-5[1m]", "sonnet"),
        ("openai/gpt-5.5", "Error: usage limit reached", "openai/gpt-5.6", "anthropic/opus"),
    ],
)
def test_a_limit_on_one_model_rests_that_model_alone(cli, met_by, limit, resting, free):
    def rests(model):
        cli.configure(agents={"solo": table | ({"model": model} if model else {})})
        return cli.json("agents", "solo")[0]["rest"] is not None

    table = {"command": ["sh", "-c", f'test -e ~/lifted || {{ echo "{limit}"; exit 1; }}; touch new']}
    cli.configure(agent_priority=["solo"])
    assert not rests(met_by)
    cli("run", "Try", code=1)
    assert rests(resting) and not rests(free)
    (cli.home / "lifted").touch()
    cli("run", "Try")
    assert rests(met_by)
    cli("agents", "--reset")
    assert not rests(met_by)


def test_a_tiers_model_works_while_the_usual_one_rests(cli):
    cli.agents(solo='test -e ~/lifted || { echo "You\'ve hit your Opus limit"; exit 1; }; touch new')
    cli.configure(model_routing={"models": {"low": {"solo": "haiku"}}})
    cli("run", "Try", code=1)
    (cli.home / "lifted").touch()
    assert "solo rests" in cli.error("run", "Try")
    cli("run", "--difficulty", "low", "Try")
