"""From the tables of version 1 to today's. A new store takes the same steps.

Each step is one transaction, so a kill leaves it undone or done, and of several processes one takes it.
Steps are only ever added. One that a release has taken never changes.
"""

import sqlite3

from ..records import FORMAT_VERSION

_STEPS = {
    "teams, tags and metadata": (
        "CREATE TABLE upgrades (name TEXT PRIMARY KEY)",
        "ALTER TABLE runs ADD COLUMN format NUMERIC",
        "ALTER TABLE runs ADD COLUMN stop_reason TEXT",
        *(
            f"ALTER TABLE runs ADD COLUMN {name} TEXT DEFAULT '[]'"
            for name in ("agents", "models", "tags", "metadata")
        ),
    ),
    "compressed evidence": (
        "CREATE TABLE bases (trace_id TEXT, id BLOB, size INTEGER, body BLOB, UNIQUE (trace_id, id))",
        "CREATE INDEX bases_by_size ON bases (trace_id, size)",
    ),
    "diagnoses": (
        "ALTER TABLE runs ADD COLUMN diagnosis_category TEXT",
        "ALTER TABLE runs ADD COLUMN diagnosis_agent TEXT",
    ),
    "findings, categories and usage by model": (
        *(
            f"ALTER TABLE runs ADD COLUMN {name} TEXT DEFAULT '[]'"
            for name in ("finding", "score_categories")
        ),
        "ALTER TABLE runs ADD COLUMN grouped INTEGER",
        "ALTER TABLE runs ADD COLUMN model_count NUMERIC",
        *(f"ALTER TABLE runs ADD COLUMN model_{place}_name TEXT" for place in "1234"),
        *(
            f"ALTER TABLE runs ADD COLUMN model_{place}_{name} NUMERIC"
            for place in "1234"
            for name in ("input_tokens", "output_tokens", "cost_usd")
        ),
    ),
    "conversations and users": (
        "CREATE INDEX runs_by_conversation ON runs (conversation_id) WHERE conversation_id IS NOT NULL",
        "CREATE INDEX runs_by_user ON runs (user_id, usage_cost_usd, verdict) WHERE user_id IS NOT NULL",
    ),
    "ends of runs and versions of scores": (
        "ALTER TABLE runs ADD COLUMN ended_at INTEGER",
        "ALTER TABLE runs ADD COLUMN score_versions TEXT DEFAULT '[]'",
        """UPDATE runs SET
            ended_at = started_at + CAST(duration_ms AS INTEGER),
            usage_total_tokens = CASE WHEN usage_input_tokens + usage_output_tokens IS NOT NULL
                THEN usage_total_tokens END,
            score_versions = (
                SELECT json_group_array(key || '=' || ifnull(json_extract(value, '$.fingerprint'), ''))
                FROM run_texts, json_each(run_texts.scores)
                WHERE run_texts.number = runs.number AND key != '@diagnosis'
                    AND json_extract(value, '$.evaluator') IS NOT 'label'
            )""",
    ),
    "complete runs and queues": (
        "ALTER TABLE runs ADD COLUMN complete INTEGER DEFAULT 1",
        "CREATE INDEX open_runs ON runs (complete, received_at) WHERE complete = 0",
        """CREATE TABLE queues (
            queue TEXT, trace_id TEXT, marked_ns INTEGER, revision INTEGER, PRIMARY KEY (queue, trace_id)
        ) WITHOUT ROWID""",
        "CREATE INDEX queues_by_time ON queues (queue, marked_ns)",
    ),
}


def steps_owed(connection: sqlite3.Connection) -> list[str]:
    has_record = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'upgrades'").fetchall()
    taken = {name for (name,) in connection.execute("SELECT name FROM upgrades")} if has_record else set()
    return [name for name in _STEPS if name not in taken]


def upgrade(connection: sqlite3.Connection) -> None:
    while steps_owed(connection):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for name in steps_owed(connection)[:1]:  # Another process may have come first.
                for statement in _STEPS[name]:
                    connection.execute(statement)
                connection.execute("INSERT INTO upgrades VALUES (?)", [name])
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
