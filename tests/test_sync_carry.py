"""`sync carry`: deny rules and the user's own hooks. tests/agents shows that the real CLIs obey the copies."""

import json
import tomllib

import pytest

CLAUDE, QWEN, GEMINI = (f".{tool}/settings.json" for tool in ("claude", "qwen", "gemini"))
OPENCODE = ".config/opencode/opencode.json"
CODEX_RULES = ".codex/rules/syncmill.rules"
POLICY = ".gemini/policies/syncmill.toml"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def carry(home, kind, *options, code=0):
    return json.loads(home.sync("carry", kind, "--json", *options, code=code).stdout)


def held(report):
    targets = {}
    for item in report["held"]:
        targets.setdefault(item["text"], []).extend(item["targets"])
    return targets


def deny(home, *rules, name=CLAUDE):
    home.write(name, json.dumps({"permissions": {"allow": ["Bash(ls:*)"], "deny": rules}}, indent=2))


def load(home, name):
    return json.loads(home.read(name))


def group(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def test_a_rule_is_written_in_each_tools_way_or_else_named(small):
    rules = ["Bash(rm:*)", "Bash(git * --force)", "Bash(make clean)", "Read(.env)", "Bash(curl * | sh)", "WebSearch"]
    deny(small, *rules, f"Bash(login {TOKEN}:*)")
    small.write(QWEN, "{}")
    small.write(OPENCODE, '{"permission": {"bash": "ask"}}')
    before = small.files()
    planned = carry(small, "deny", "--dry-run")
    assert small.files() == before
    assert carry(small, "deny") == planned | {"dry_run": False}
    everywhere = ["codex", "gemini", "qwen", "opencode"]
    assert held(planned) == {
        "Bash(git * --force)": ["codex"],
        "Bash(make clean)": ["codex", "qwen"],
        "Read(.env)": ["codex", "gemini", "opencode"],
        "Bash(curl * | sh)": everywhere,
        "WebSearch": everywhere,
        "number 7": everywhere,
    }
    assert small.read(CODEX_RULES).splitlines()[2:] == ['prefix_rule(pattern = ["rm"], decision = "forbidden")']
    assert tomllib.loads(small.read(POLICY))["rule"][0]["commandPrefix"] == "rm"
    assert load(small, QWEN) == {
        "permissions": {"deny": ["Bash(rm *)", "Bash(git * --force)", "Read(**/.env)", "Read(**/.env/**)"]}
    }
    commands = load(small, OPENCODE)["permission"]["bash"]
    assert list(commands.items()) == [("*", "ask"), ("rm *", "deny"), ("git * --force", "deny"), ("make clean", "deny")]
    assert small.holding(TOKEN, with_state=True) == {CLAUDE}
    assert carry(small, "deny")["changes"] == []
    small.sync("revert")
    assert small.files() == before


def test_rules_travel_from_every_tool_and_a_deletion_sticks_but_a_broken_file_is_none(small):
    forbidden = 'prefix_rule(["git", ["push", "gc"]], decision = "forbidden")\nprefix_rule(pattern = ["ls"])\n'
    small.write(".codex/rules/default.rules", forbidden)
    policy = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "{}"\npriority = {}\n'
    policies = [("dd", "deny", 5), ("npm", "deny", 5), ("npm test", "allow", 6)]
    small.write(".gemini/policies/mine.toml", "".join(policy.format(*rule) for rule in policies))
    bash = {"sudo *": "deny", "aws *": "deny", "aws s3 ls": "allow", "dd *": "ask"}
    small.write(OPENCODE, json.dumps({"permission": {"bash": bash}}))
    assert set(held(carry(small, "deny"))) == {"npm *", "aws *", "dd *"}
    assert load(small, CLAUDE) == {
        "permissions": {"deny": ["Bash(git push *)", "Bash(git gc *)", "Bash(dd *)", "Bash(sudo *)"]}
    }

    small.write(".codex/rules/default.rules", "prefix_rule(")
    before = small.files()
    assert "default.rules is left alone" in carry(small, "deny", code=1)["problems"][0]
    assert small.files() == before
    small.write(".codex/rules/default.rules", "")
    assert "git push: to remove" in small.sync("status", code=1).stdout
    small.sync("--all")
    assert small.holding("git push *") == set()
    carry(small, "deny", "--remove")
    assert "deny" not in small.cli.json("sync", "--all") and small.holding("sudo") == {OPENCODE}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '\ufeff{\r\n\t// mine\r\n\t"permissions": {"deny": [\r\n\t\t"WebFetch", // no\r\n\t]},\r\n\t"hooks": {},\r\n}',
    ],
)
def test_revert_gives_back_every_byte_of_a_file_that_our_own_hook_shares(small, text):
    small.write(CLAUDE, text)
    small.write(OPENCODE, '{ "permission" : "ask" }')
    hooks = {"Stop": [group("echo done")], "PreToolUse": [group("true", "run_shell_command")]}
    small.write(QWEN, json.dumps({"permissions": {"deny": ["Shell(rm)", "Bash(dd *)"]}, "hooks": hooks}))
    before = small.files()
    carry(small, "hooks")
    small.sync("hooks", "--install", "--skip", "qwen")
    carry(small, "deny")
    assert carry(small, "hooks")["changes"] == []
    assert "Bash(rm *)" in small.read(CLAUDE) and "syncmill" not in small.read(QWEN)
    small.sync("revert")
    assert small.files() == before


def test_nothing_is_written_where_git_can_take_it(small):
    deny(small, "Bash(rm:*)")
    small.git("init")
    small.write(QWEN, "{}")
    small.write(OPENCODE, '{"permission": {"bash": {"*": "allow"}}}')
    small.git("add", QWEN, OPENCODE)
    status = small.git("status", "--porcelain", "-uall", ".codex", ".gemini", ".qwen", ".config")
    [item] = carry(small, "deny")["held"]
    assert item["reason"] == "~/.qwen/settings.json is not written, since git tracks it"
    assert "rm *" in small.read(f"{OPENCODE}c") and '"rm"' in small.read(CODEX_RULES)
    assert small.git("status", "--porcelain", "-uall", ".codex", ".gemini", ".qwen", ".config") == status


def test_a_hook_goes_only_where_its_input_and_its_answer_mean_the_same(small):
    small.write(QWEN, "{}")
    scripts = {
        "guard": "jq -r .tool_input.command | grep -q sudo && { echo no >&2; exit 2; }",
        "mute": "exit 2",
        "named": '. "$(dirname "$0")/shared.sh"',
        "shared": "jq -r .tool_name",
        "grant": """echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'""",
    }
    for name, script in scripts.items():
        small.write(f"hooks/{name}.sh", script)
    hooks = {
        "PreToolUse": [
            *(group(f"sh ~/hooks/{name}.sh", "Bash", timeout=5) for name in ("guard", "mute", "named", "grant")),
            group("rtk hook", "Bash"),
        ],
        "PostToolUse": [group("jq -r .tool_input.file_path | xargs prettier -w", "Edit|MultiEdit|Write")],
        "Stop": [group("cat $(jq -r .transcript_path)"), group("say done", **{"async": True}), group(f"echo {TOKEN}")],
    }
    small.write(CLAUDE, json.dumps({"hooks": hooks}))
    small.write(".codex/hooks.json", json.dumps({"hooks": {"Stop": [group("echo untrusted")]}}))
    report = carry(small, "hooks")
    assert [(change["target"], change["text"].split()[-1]) for change in report["changes"]] == [
        ("codex", "~/hooks/guard.sh"),
        ("codex", "~/hooks/named.sh"),
        ("gemini", "~/hooks/guard.sh"),
        ("qwen", "~/hooks/guard.sh"),
        ("qwen", "~/hooks/mute.sh"),
        ("qwen", "-w"),
    ]
    assert len(held(report)) == 9 and small.holding(TOKEN, with_state=True) == {CLAUDE}
    handler = {"type": "command", "command": "sh ~/hooks/guard.sh # syncmill copy", "timeout": 5000}
    assert load(small, GEMINI) == {"hooks": {"BeforeTool": [{"matcher": "^(run_shell_command)$", "hooks": [handler]}]}}

    small.replace(GEMINI, "5000", "9000")
    assert carry(small, "hooks")["changes"] == []
    small.write(CLAUDE, "{}")
    carry(small, "hooks")
    assert small.holding("guard.sh") == {GEMINI}
