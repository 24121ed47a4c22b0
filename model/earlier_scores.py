"""What a score that states no `kind` implies: one from the evidence, or a record before format 3.

Those formats are closed, so the names and wordings here never change.
"""

import re
from collections.abc import Mapping
from typing import Any

_KINDS = {"label": "label", "@retired": "retirement", "@diagnosis": "diagnosis"}
_QUOTED_ONLY_THEIR_RUN = {
    *("budget", "command", "contains", "equals", "forbidden_tools", "json_schema", "loops", "regex"),
    *("retrieval", "sourced_arguments", "tool_errors"),
}
_UNSTATED = re.compile("(the case has|the run has no case, so) no expected_")
_UNANSWERED = re.compile(r" answered (\d{3})\b| cannot be reached\b")
_NEVER_CALLED = re.compile(r"(.+?)(\(.*\))? is (expected, but never called|called less often)", re.DOTALL)


def implied_fields(score: Mapping[str, Any]) -> dict[str, Any]:
    evaluator, status, words = score["evaluator"], score["status"], score["explanation"] or ""
    unstamped = "imported" if evaluator == "transcript" else "feedback"
    kind = _KINDS.get(evaluator, unstamped if score["judged"] is None else "check")
    may_quote = evaluator in ("judge", "@diagnosis") or kind == "check"
    if evaluator == "trajectory":
        may_quote = bool(re.search(r"\bturn \d+, step \d+", words))
    implied: dict[str, Any] = {"kind": kind}
    implied["quoted_runs"] = None if may_quote and evaluator not in _QUOTED_ONLY_THEIR_RUN else []
    if kind == "check" and status == "skipped" and _UNSTATED.match(words):
        implied["cause"] = "unstated"
    elif kind == "check" and status == "error" and (found := _UNANSWERED.search(words)):
        implied["cause"] = f"http_{found[1]}" if found[1] else "unreachable"
    elif (
        evaluator == "trajectory" and "step" not in score["details"] and (found := _NEVER_CALLED.match(words))
    ):
        implied["details"] = score["details"] | {"missing_tool": found[1]}
    return implied
