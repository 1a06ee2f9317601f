"""The schema, as the steps that build it. A database's `user_version` counts the steps it has had.

A released step never changes. Columns hold what queries need; `record` holds the whole row as JSON.
"""

MIGRATIONS: list[tuple[str, ...]] = [
    (
        "CREATE TABLE projects (id TEXT PRIMARY KEY, path TEXT NOT NULL UNIQUE, birthmark TEXT NOT NULL)",
        """CREATE TABLE runs (
            sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
            state TEXT NOT NULL, record TEXT NOT NULL)""",
        "CREATE INDEX runs_in_order ON runs (project, sequence)",
        "CREATE INDEX runs_by_state ON runs (project, state)",
        """CREATE TABLE candidates (
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, number INTEGER NOT NULL,
            status TEXT NOT NULL, workspace INTEGER NOT NULL, record TEXT NOT NULL,
            PRIMARY KEY (run, number))""",
        "CREATE INDEX candidates_unsaved ON candidates (workspace) WHERE status = 'running'",
        """CREATE TABLE calls (
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, number INTEGER NOT NULL,
            session TEXT, started REAL NOT NULL, record TEXT NOT NULL, PRIMARY KEY (run, number))""",
        "CREATE INDEX calls_by_session ON calls (session, started)",
        """CREATE TABLE events (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT,
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
            time REAL NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL)""",
        "CREATE INDEX events_by_run ON events (run, sequence)",
        "CREATE TABLE jobs (subject TEXT PRIMARY KEY, id TEXT NOT NULL, pid INTEGER NOT NULL)",
        """CREATE TABLE journal (
            sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, root TEXT NOT NULL, subject TEXT NOT NULL,
            done INTEGER NOT NULL, record TEXT NOT NULL)""",
        "CREATE INDEX journal_by_subject ON journal (subject, sequence)",
        "CREATE INDEX journal_unfinished ON journal (root) WHERE NOT done",
    ),
    (
        "CREATE TABLE verdicts (key TEXT PRIMARY KEY, time REAL NOT NULL, record TEXT NOT NULL)",
        "CREATE INDEX verdicts_by_age ON verdicts (time)",
        "CREATE TABLE health (agent TEXT PRIMARY KEY, record TEXT NOT NULL)",
        """CREATE TABLE tallies (
            project TEXT NOT NULL, agent TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (project, agent))""",
    ),
    ("CREATE TABLE migrations (id TEXT PRIMARY KEY, record TEXT NOT NULL)",),
    (
        "CREATE TABLE sync (name TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "CREATE TABLE sync_announced (path TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "CREATE TABLE forgotten (id TEXT PRIMARY KEY)",
    ),
    ("CREATE TABLE rooms (id TEXT PRIMARY KEY, project TEXT NOT NULL, record TEXT NOT NULL)",),
    (
        """CREATE TABLE workflows (
            sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL, record TEXT NOT NULL)""",
    ),
    (
        """CREATE TABLE items (
            sequence INTEGER PRIMARY KEY, project TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, goal TEXT,
            is_queued INTEGER NOT NULL, lets_others_start INTEGER NOT NULL, is_ready INTEGER NOT NULL DEFAULT 0,
            record TEXT NOT NULL, UNIQUE (project, id))""",
        "CREATE INDEX items_in_order ON items (project)",
        "CREATE INDEX items_by_state ON items (project, state)",
        "CREATE INDEX items_by_goal ON items (project, goal)",
        "CREATE INDEX items_by_goal_and_state ON items (project, goal, state)",
        "CREATE INDEX items_ready ON items (project, is_ready)",
        "CREATE INDEX items_ready_by_goal ON items (project, goal, is_ready)",
        "CREATE TABLE item_needs (item INTEGER NOT NULL, needed INTEGER NOT NULL, PRIMARY KEY (item, needed))",
        "CREATE INDEX item_needs_by_needed ON item_needs (needed)",
        """CREATE TABLE item_history (
            item INTEGER NOT NULL, time REAL NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL)""",
        "CREATE INDEX item_history_by_item ON item_history (item)",
        "CREATE TABLE decisions (project TEXT NOT NULL, record TEXT NOT NULL)",
    ),
    ("CREATE TABLE sessions (id TEXT PRIMARY KEY, project TEXT NOT NULL, workspace INTEGER, record TEXT NOT NULL)",),
    (
        """CREATE TABLE messages (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT,
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, time REAL NOT NULL, text TEXT NOT NULL)""",
        "CREATE INDEX messages_by_run ON messages (run, sequence)",
    ),
    (
        # Several projects may have had one path, one after another.
        "ALTER TABLE projects RENAME TO projects_by_path",
        "CREATE TABLE projects (id TEXT PRIMARY KEY, path TEXT NOT NULL, birthmark TEXT NOT NULL, times TEXT)",
        "INSERT INTO projects SELECT id, path, birthmark, NULL FROM projects_by_path",
        "DROP TABLE projects_by_path",
        "CREATE INDEX projects_at_path ON projects (path)",
        """CREATE TABLE choices (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT,
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, worktree TEXT NOT NULL,
            UNIQUE (run, worktree))""",
    ),
    (
        "ALTER TABLE messages ADD COLUMN recipient TEXT",
        "ALTER TABLE messages ADD COLUMN masked TEXT",
        """CREATE TABLE deliveries (
            message INTEGER NOT NULL REFERENCES messages (sequence) ON DELETE CASCADE,
            run TEXT NOT NULL, call INTEGER NOT NULL, way TEXT NOT NULL, time REAL NOT NULL,
            UNIQUE (message, run, call))""",
        """CREATE TABLE closed_inboxes (
            run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, after_event INTEGER NOT NULL)""",
    ),
    (
        """CREATE TABLE trials (
            id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, run TEXT NOT NULL, record TEXT NOT NULL)""",
    ),
    (
        # A row has no state while its run works.
        """CREATE TABLE announcements (
            id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
            terminal TEXT NOT NULL, state TEXT, pid INTEGER, call_for_help TEXT)""",
    ),
    (
        """CREATE TABLE pulls (
            sequence INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, repository TEXT NOT NULL,
            branch TEXT NOT NULL, record TEXT NOT NULL, UNIQUE (project, repository, branch))""",
    ),
]
