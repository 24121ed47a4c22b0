"""What the dashboards show.

Verdicts and tokens are charted from runs, where a score has one version and a token counts once.
"""

from .charts import Chart, Measure, Search, Split, bars, over_time, pie, table, tiles

Row = list[Chart | Search]

RUNS = Measure("Runs", "count")
PASS_RATE = Measure("Pass rate", "avg", "passed")
MEDIAN_TIME = Measure("Median time", "median", "duration_ms", 50)
SLOW_TIME = Measure("time", "percentiles", "duration_ms", 95)
COST = Measure("Cost", "sum", "usage.cost_usd")
COST_EACH = Measure("Cost per run", "avg", "usage.cost_usd")
INPUT = Measure("Input tokens", "sum", "usage.input_tokens")
OUTPUT = Measure("Output tokens", "sum", "usage.output_tokens")
CACHED = Measure("Read from cache", "sum", "usage.cache_read_tokens")

AGENT, MODEL = Split("Agent", "agent"), Split("Models", "model_mix")
STATUS, VERDICT = Split("Status", "status"), Split("Verdict", "verdict")
OUTCOME = Split("Score", "score_outcomes", 50)
FINDING, VERSION = Split("Finding", "finding_titles", 50), Split("Version", "version")
CAUSE = Split("Diagnosis", "diagnosis.category")
EXPERIMENT, LAUNCH = Split("Experiment", "experiment"), Split("Launch", "experiment_id", 10)

_TEXTS = ("input", "output")
_TRIED, _BROKEN = "experiment:*", "status:error or status:timeout"
_PRODUCTION = "not connector:* and not gaps:capture"  # `store.conditions.PRODUCTION`, in DQL.


def _in_production(panel: Chart | Search) -> Chart | Search:
    """Without launches and quick runs. Spans do not tell which they belong to."""
    if panel.source != "runs":
        return panel
    return panel._replace(query=f"({panel.query}) and {_PRODUCTION}" if panel.query else _PRODUCTION)


_SEARCHES = {
    "all": Search("Runs", "", ["id", "agent", "status", "verdict", "duration_ms", "usage.cost_usd", *_TEXTS]),
    "failed": Search("Runs that failed a check", "verdict:fail", ["id", "agent", "score_outcomes", *_TEXTS]),
    "cases": Search(
        "Failed cases",
        f"{_TRIED} and verdict:fail",
        ["id", "experiment", "agent", "case_id", "score_outcomes"],
    ),
    "broken": Search(
        "Runs with errors", f"{_BROKEN} or failed_tools:*", ["id", "agent", "status", "failed_tools", "error"]
    ),
    "found": Search("Runs with findings", "finding:*", ["id", "agent", "version", "finding_titles", "input"]),
    "unpriced": Search("Runs of unknown cost", "gaps:cost", ["id", "agent", "model", "usage.total_tokens"]),
    "scores": Search(
        "Scores, in all versions",
        "status:*",
        ["run_id", "name", "status", "value", "fingerprint", "explanation"],
        "scores",
    ),
}

_LAYOUTS: dict[str, list[Row]] = {
    "Agent health": [
        [
            tiles("Runs at a glance", RUNS, PASS_RATE, MEDIAN_TIME, COST),
            tiles("Crashed or timed out", RUNS, query=_BROKEN),
        ],
        [
            over_time("Runs by status", "histogram", RUNS, by=STATUS),
            over_time("Runs by verdict", "histogram", RUNS, by=VERDICT),
        ],
        [
            over_time("Pass rate by agent", "line", PASS_RATE, by=AGENT, query="passed:*"),
            over_time("Latency", "line", MEDIAN_TIME, SLOW_TIME),
        ],
        [
            table("Agents", [AGENT], RUNS, PASS_RATE, MEDIAN_TIME, SLOW_TIME),
            table("Scores by agent", [AGENT, OUTCOME], RUNS),
        ],
        [_SEARCHES["failed"]],
    ],
    "Findings": [
        [
            table("Findings", [FINDING], RUNS, COST),
            over_time("Findings over time", "histogram", RUNS, by=FINDING._replace(size=10)),
        ],
        [
            table("Findings by version", [FINDING, VERSION], RUNS),
            bars("Diagnoses by category", CAUSE, RUNS, AGENT),
        ],
        [table("Cost by model and version", [MODEL, VERSION], COST, COST_EACH, RUNS)],
        [_SEARCHES["found"]],
    ],
    "Experiments": [
        [
            bars("Pass rate by experiment", EXPERIMENT, PASS_RATE, AGENT, "passed:*"),
            bars("Verdicts by agent", AGENT, RUNS, VERDICT, _TRIED),
        ],
        [table("Launches", [EXPERIMENT, LAUNCH, AGENT], RUNS, PASS_RATE, MEDIAN_TIME, COST_EACH)],
        [
            table("Scores by experiment", [EXPERIMENT, AGENT, OUTCOME], RUNS),
            table("Cases by agent", [Split("Case", "case_id", 200), AGENT], RUNS, PASS_RATE),
        ],
        [_SEARCHES["cases"]],
    ],
    "Tools and errors": [
        [
            tiles(
                "Tool calls",
                Measure("Calls", "sum", "tool_call_count"),
                Measure("Failed", "sum", "failed_tool_count"),
            )
        ],
        [
            table("Runs that used each tool", [Split("Tool", "tools", 50)], RUNS, PASS_RATE),
            over_time("Runs in which a tool failed", "histogram", RUNS, by=Split("Tool", "failed_tools", 10)),
        ],
        [
            table("Errors", [Split("Error", "error_summary"), AGENT], RUNS),
            table(
                "Tool latency, from GenAI spans",
                [Split("Tool", "attributes.gen_ai.tool.name", 50)],
                Measure("Calls", "count"),
                Measure("Median time", "median", "durationInNanos", 50),
                Measure("time", "percentiles", "durationInNanos", 95),
                query="attributes.gen_ai.operation.name:execute_tool",
                source="spans",
            ),
        ],
        [_SEARCHES["broken"]],
    ],
    "Cost and tokens": [
        [tiles("Spending", COST, INPUT, OUTPUT, CACHED), tiles("Not in the cost", RUNS, query="gaps:cost")],
        [
            over_time("Cost by agent", "histogram", COST, by=AGENT),
            over_time("Tokens", "histogram", INPUT, OUTPUT),
        ],
        [
            table("Agents and models", [AGENT, MODEL], COST, COST_EACH, RUNS, INPUT, OUTPUT),
            pie("Cost by model", MODEL, COST),
        ],
        [
            table("Costliest runs", [Split("Run", "id")], COST, INPUT, OUTPUT, query="usage.cost_usd:*"),
            _SEARCHES["unpriced"],
        ],
    ],
}

BOARDS = {
    title: rows if title == "Experiments" else [[*map(_in_production, row)] for row in rows]
    for title, rows in _LAYOUTS.items()
}
OTHER_SEARCHES = [_SEARCHES["all"], _SEARCHES["scores"]]  # On no dashboard.
