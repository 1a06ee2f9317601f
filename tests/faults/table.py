"""Every scene, by the name that `-k` and `--replay` take."""

from faults import commit_scenes, scenes, set_up_scenes, steering_scenes

SCENES = {
    "first-run": scenes.FirstRun,
    "run": scenes.Run,
    "apply": scenes.Apply,
    "undo": scenes.Undo,
    "branch": scenes.Branch,
    "room": scenes.Room,
    "workflow": scenes.Workflow,
    "board": scenes.Board,
    "migration": scenes.Migration,
    "sync": scenes.Sync,
    "sync-of-edits": scenes.SyncOfEdits,
    "mcp-sync": scenes.McpSync,
    "skills-sync": scenes.SkillsSync,
    "revert": scenes.Revert,
    "commit": commit_scenes.Commit,
    "undo-commit": commit_scenes.UndoCommit,
    "pull-request": commit_scenes.PullRequest,
    "second-push": commit_scenes.SecondPush,
    "say": steering_scenes.Say,
    "steered-run": steering_scenes.SteeredRun,
    "hand-over": steering_scenes.HandOver,
    "project-sync": set_up_scenes.ProjectSync,
    "upgrade": set_up_scenes.Upgrade,
}
