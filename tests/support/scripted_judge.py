"""A judge that follows a script, behind the APIs of OpenAI, Anthropic, Bedrock and Gemini."""

import json

from loopback import Response, serving

MODELS = ["openai:gpt-4o-mini", "anthropic:claude-x", "bedrock:vendor.model-v1:0", "gemini:gemini-x"]


def settings(url, model=MODELS[0], **more):
    return {
        "model": model,
        "base_url": url + "/v1" * model.startswith("openai"),
        "region": "us-east-1",
        **more,
    }


def opinion(*ratings, critical=(), wrong=None, improvements=()):
    """Each rating is (level, step, quote)."""
    return {
        "ratings": {
            f"criterion_{number}": {
                "evidence": [{"step": step, "quote": quote}],
                "reason": "Seen.",
                "rating": level,
            }
            for number, (level, step, quote) in enumerate(ratings, 1)
        },
        "critical_failures": [
            {"evidence": [], "reason": reason, "kind": "invented_data"} for reason in critical
        ],
        "first_wrong_step": wrong,
        "improvements": list(improvements),
    }


def refusal(status, message, **headers):
    body = {"message": message, "error": {"code": status, "type": "refused", "message": message}}
    return Response(body, status, headers={name.replace("_", "-"): value for name, value in headers.items()})


def scripted_judge(*replies):
    """Replies are given in order, and the last repeats. Each is data, text, a Response or a function."""
    waiting = list(replies)

    def respond(request):
        reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        reply = reply(request) if callable(reply) else reply
        return reply if reply is None or isinstance(reply, Response) else Response(_body(request.path, reply))

    return serving(respond)


def _body(path, reply):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    if "/chat/completions" in path:
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        return {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 200}}
    if path == "/v1/messages":
        used = {"type": "tool_use", "id": "toolu_1", "name": "report_verdict", "input": reply}
        block = {"type": "text", "text": text} if isinstance(reply, str) else used
        usage = {"input_tokens": 1000, "output_tokens": 200}
        return {
            "type": "message",
            "role": "assistant",
            "content": [block],
            "stop_reason": "tool_use",
            "usage": usage,
        }
    if path.endswith("/converse"):
        used = {"toolUse": {"toolUseId": "1", "name": "report_verdict", "input": reply}}
        message = {"role": "assistant", "content": [{"text": text} if isinstance(reply, str) else used]}
        usage = {"inputTokens": 1000, "outputTokens": 200, "totalTokens": 1200}
        return {"output": {"message": message}, "stopReason": "tool_use", "usage": usage}
    assert path.endswith(":generateContent"), path
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 150, "thoughtsTokenCount": 50}
    return {"candidates": [candidate], "usageMetadata": usage}
