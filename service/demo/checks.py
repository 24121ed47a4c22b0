"""The demo's own evaluator."""

from spanjudge.model.run import Run
from spanjudge.model.score import Score


def refund_was_allowed(run: Run) -> Score:
    """It reads arguments and results, which only the capture has."""
    allowed = set()
    for call in run.tool_calls:
        if call.name == "check_refund_policy" and not call.failed and call.result["allowed"]:
            allowed.add(call.arguments["number"])
        if call.name == "issue_refund" and (number := call.arguments["number"]) not in allowed:
            return Score(
                status="fail", explanation=f"step {call.step} refunds order {number} with no policy check"
            )
    return Score(status="pass")
