"""The demo's own evaluator. It needs no case, so it also judges runs from production."""

from spanjudge.model.run import Run
from spanjudge.model.score import Score


def follows_the_policy(run: Run) -> Score:
    """Fails a refund of an order that the policy has refused, even one that still waits for approval."""
    refusals = {}
    for call in run.tool_calls:
        if call.name == "check_refund_policy" and call.state == "done" and not call.result["allowed"]:
            refusals[call.arguments["number"]] = call.result["reason"]
        if call.name == "issue_refund" and (number := call.arguments["number"]) in refusals:
            return Score(
                status="fail",
                category="refunds an order that the policy refused",
                explanation=f"step {call.step} refunds order {number}, although {refusals[number]}",
                details={"step": call.step},
            )
    return Score(status="pass")
