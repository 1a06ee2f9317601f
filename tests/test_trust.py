"""Which settings a repository's file may set."""

import msgspec.inspect as shapes
from msgspec import Struct

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.schema import Settings
from syncmill.config.sifting import SettingsSource
from syncmill.config.trust import RepoMaySet, repo_may_set

# Before adding a key, ask what a stranger's repository could do with it.
OPEN_KEYS = {
    "": "agent_priority default_strategy default_team",
    "agents.NAME": "enabled driver command acp args model effort timeout_seconds silence_seconds max_turns "
    "output_max_bytes unset_env workflow_env_allowlist",
    "gate": "commands timeout_seconds repairs parallel quick_seconds test_patterns protected report known_failures may_change_tests "
    "network",
    "workspace": "setup setup_timeout_seconds include keep stale_seconds max_changed_bytes max_untracked_bytes",
    "forge": "kind",
    "selection": "mode judge_agent",
    "budget": "max_calls max_cost_usd",
    "pipeline": "roles",
    "council": "rounds",
    "decompose": "max_subtasks",
    "workflow": "planner_agent max_parallel max_agent_calls max_depth deadline_seconds "
    "max_attempts_per_node max_output_bytes max_patch_bytes max_prompt_bytes max_changed_files "
    "retention_days keep_workflows",
    "breaker": "enabled failure_threshold cooldown_seconds",
    "capabilities": "agents",
    "teams.NAME": "agents strategy capabilities goals",
    "model_routing": "mode",
    "model_routing.models": "low medium high",
    "memory": "backend max_notes max_bytes",
    "integration.report": "enabled keep_last",
    "integration.trace": "enabled tool_calls_enabled tool_name_map",
    "integration.toolgraph": "enabled mode profile unknown_policy drift_policy unavailable_policy timeout_seconds "
    "control_plan_enabled candidate_tools agent_map",
    "runs": "keep_last",
    "rooms": "max_members max_parallel max_rounds output_max_bytes keep_rooms retention_days",
    "board": "stall_seconds",
    "monitor": "enabled session_prefix",
    "conversations": "enabled",
}


def keys_of(shape, prefix=""):
    for field in shape.fields:
        if isinstance(field.type, shapes.StructType):
            yield from keys_of(field.type, f"{prefix}{field.name}.")
        elif isinstance(field.type, shapes.DictType) and isinstance(field.type.value_type, shapes.StructType):
            yield from keys_of(field.type.value_type, f"{prefix}{field.name}.NAME.")
        else:
            yield prefix + field.name


def test_a_repository_may_set_exactly_these_keys():
    tables = OPEN_KEYS | {table_name(name): OPEN_KEYS["agents.NAME"] for name in BUILT_IN_AGENTS}
    expected = set()
    for table, keys in tables.items():
        expected |= {f"{table}.{key}".lstrip(".") for key in keys.split()}
    assert {key for key in keys_of(shapes.type_info(Settings)) if repo_may_set(Settings, key)} == expected


def test_a_new_key_or_table_is_the_users_alone_until_it_is_marked():
    class Inner(Struct):
        marked: RepoMaySet[int] = 0
        new: int = 0

    class Outer(Struct):
        marked: RepoMaySet[Inner]
        new: Inner

    given = {"marked": {"marked": 1, "new": 2}, "new": {"marked": 3}}
    repository = SettingsSource("syncmill.toml", False, [], [])
    assert repository.sift(given, Outer) == {"marked": {"marked": 1}}
    assert [notice.split("`")[1] for notice in repository.notices] == ["marked.new", "new"]
    assert SettingsSource("config.toml", True, [], []).sift(given, Outer) == given
