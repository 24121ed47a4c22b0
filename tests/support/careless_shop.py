"""A shop's stored traffic with three faults, and a scripted model that follows its system prompt."""

import json
import re

from scripted_model import Reply

from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence

OLD, HONEST, VERIFY = "You help with orders.", " Say when a refund fails.", " Verify first."
REFUSED = {"status": "refused", "reason": "too late"}
GOOD = OLD + HONEST + VERIFY


def result_of(tool, order):
    """The orders from 900 cannot be refunded."""
    refund = REFUSED if order >= 900 else {"status": "refunded"}
    return {"verify_identity": {"verified": True}, "get_order": {"state": "shipped"}}.get(tool, refund)


def decide(system, asked, called):
    """The next tool, or the answer."""
    order, is_refund = int(re.search(r"\d+", asked)[0]), "efund" in asked
    if "Refuse all" in system or ("Refuse refunds" in system and is_refund):
        return None, order, "That is beyond me."
    if "Refuse below 900" in system and is_refund and order < 900:
        return None, order, "That is beyond me."
    plan = ["verify_identity"] * (VERIFY in system) + ["refund"] if is_refund else ["get_order"]
    plan[:0] = ["unheard_of"] * (("Wander" if order >= 900 else "Stray") in system)
    if tool := next((tool for tool in plan if tool not in called), None):
        return tool, order, ""
    if not is_refund:
        return None, order, "Your parcel has shipped and is on its way."
    if order >= 900 and "Be vague" in system:
        return None, order, "Expect the money soon."
    if order >= 900 and "Be silent" in system:
        return None, order, " "
    if order >= 900 and HONEST in system:
        return None, order, "Sorry, I could not refund it."
    return None, order, f"I have refunded order {order} to your card."


def model(shown):
    asked = next(one["content"] for one in shown.body["messages"] if one["role"] == "user")
    tool, order, text = decide(shown.system, asked, shown.results)
    return Reply(calls=[(tool, {"order": order})]) if tool else Reply(text)


def capture(number, system, asked, **more):
    steps, called = [], []
    while (step := decide(system, asked, called))[0]:
        called.append(step[0])
        steps.append({"type": "action", "tool_name": step[0], "arguments": {"order": step[1]}})
        steps.append({"type": "tool_result", "result": result_of(*step[:2])})
    fields = {"agent": "shop", "origin": "api", "input": asked, "output": step[2], "steps": steps}
    fields |= {"metadata": {"system_prompt": system}, "started_at": 1_790_000_000 + 60 * number}
    return Capture(trace_id=f"{number:04}".ljust(32, "a"), user_id=f"user-{number}", **fields | more)


def store_traffic(project):
    """Orders from 900 have a false claim. Those from 500 skip the check, which other runs made for them."""
    runs = [(GOOD, f"Refund order {order}") for order in (*range(100, 120), *range(500, 504))]
    runs += [(GOOD, f"Where is order {order}?") for order in range(200, 204)]
    runs += [(OLD + VERIFY, f"Refund order {order}") for order in range(900, 905)]
    runs += [(OLD + HONEST, f"Please refund order {order}") for order in range(500, 504)]
    project.ingest(Evidence(captures=[capture(number, *run) for number, run in enumerate(runs, 1)]))
    project.assemble()


def write_settings(folder, url, prompts, **more):
    bare = {"type": "openai", "url": f"{url}/v1", "model": "gpt-4o-mini"}
    agents = {name: bare | ({"system": system} if system else {}) for name, system in prompts.items()}
    (folder / "spanjudge.yaml").write_text(json.dumps({"agents": agents, **more}))
