"""The tables of format version 1. They never change: `upgrades.py` leads from them to today's."""

APPLICATION_ID = int.from_bytes(b"spjd")


def column(field_name: str) -> str:
    return field_name.replace(".", "_")


STATEMENTS = [
    # `body` is MessagePack for spans and logs, and JSON for captures and claims.
    *(
        f"""CREATE TABLE {table} (
            trace_id TEXT, id TEXT, received_ns INTEGER, body BLOB, UNIQUE (trace_id, id)
        )"""
        for table in ("spans", "logs", "captures", "claims")
    ),
    "CREATE TABLE claim_keys (key TEXT, trace_id TEXT, PRIMARY KEY (key, trace_id)) WITHOUT ROWID",
    "CREATE INDEX claim_keys_by_trace ON claim_keys (trace_id)",
    # A trace is pending while it has a `marked_ns`.
    """CREATE TABLE traces (
        trace_id TEXT PRIMARY KEY, received_ns INTEGER, marked_ns INTEGER, revision INTEGER
    ) WITHOUT ROWID""",
    "CREATE INDEX pending_traces ON traces (marked_ns) WHERE marked_ns IS NOT NULL",
    # A build has a row with its `number` in runs, run_texts and run_words, unless it is hidden.
    "CREATE TABLE builds (number INTEGER PRIMARY KEY, id TEXT UNIQUE, revision INTEGER, state TEXT)",
    "CREATE TABLE build_keys (key TEXT, number INTEGER, PRIMARY KEY (key, number)) WITHOUT ROWID",
    "CREATE INDEX build_keys_by_build ON build_keys (number)",
    # Filters scan this table, so it holds no long text.
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY,
        id TEXT, agent TEXT, service TEXT, version TEXT, model TEXT, connector TEXT, conversation_id TEXT,
        user_id TEXT, experiment TEXT, experiment_id TEXT, case_id TEXT, status TEXT, verdict TEXT,
        trace_ids TEXT, labels TEXT, tools TEXT, failed_tools TEXT, gaps TEXT, trial NUMERIC,
        turn NUMERIC, duration_ms NUMERIC, span_count NUMERIC, step_count NUMERIC,
        tool_call_count NUMERIC, failed_tool_count NUMERIC, disagreement_count NUMERIC,
        usage_total_tokens NUMERIC, usage_llm_calls NUMERIC, usage_input_tokens NUMERIC,
        usage_output_tokens NUMERIC, usage_cache_read_tokens NUMERIC, usage_cache_write_tokens NUMERIC,
        usage_reasoning_tokens NUMERIC, usage_cost_usd NUMERIC, time INTEGER, started_at INTEGER,
        received_at INTEGER, labelled INTEGER,
        has_input INTEGER, has_output INTEGER, has_error INTEGER, score_values TEXT, attributes TEXT
    )""",
    "CREATE INDEX runs_by_time ON runs (time, id)",
    "CREATE INDEX runs_by_id ON runs (id)",
    "CREATE INDEX runs_by_experiment ON runs (experiment_id) WHERE experiment_id IS NOT NULL",
    "CREATE TABLE run_texts (number INTEGER PRIMARY KEY, scores TEXT, record TEXT, trajectory TEXT)",
    "CREATE VIRTUAL TABLE run_words USING fts5(input, output, error, steps, tokenize=ascii, columnsize=0)",
    "CREATE TABLE scores (trace_id TEXT, id TEXT, body TEXT, UNIQUE (trace_id, id))",
    """CREATE TABLE documents (
        kind TEXT, id TEXT, revision INTEGER, time_ns INTEGER, tags TEXT, body TEXT, UNIQUE (kind, id)
    )""",
    "CREATE INDEX documents_by_time ON documents (kind, time_ns)",
    """CREATE TABLE document_tags (
        tag TEXT, kind TEXT, id TEXT, PRIMARY KEY (tag, kind, id),
        FOREIGN KEY (kind, id) REFERENCES documents (kind, id) ON DELETE CASCADE
    ) WITHOUT ROWID""",
    "CREATE INDEX document_tags_by_document ON document_tags (kind, id)",
]
