"""A transcript: one run as OpenAI-style messages."""

from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError

from ..model.capture import Capture, Ordinal
from ..model.run import StopReason
from ..model.validation import validated
from ..model.values import Json, Text, digest, plain_json
from .reported_run import ReportedRun

# Other programs' transcripts have these keys too, with meanings of their own. They are also kept as metadata.
_SHARED = ("stop_reason", "tags")


class _Transcript(ReportedRun):
    messages: list[dict[str, Json]]
    experiment: Text | None = None
    trial: Ordinal | None = None


def read_transcript(line: dict[str, Any]) -> Capture:
    """Its id hashes its content, so reading it again gives the same run. Unknown keys become metadata."""
    line = plain_json(line)
    transcript = validated(_Transcript, {key: value for key, value in line.items() if _is_ours(key, value)})
    unknown = {
        key: value for key, value in line.items() if key not in _Transcript.model_fields or key in _SHARED
    }
    transcript.metadata = unknown | transcript.metadata
    transcript.usage = transcript.usage or _swe_agent_usage(line)
    for score in transcript.scores.values():
        score.evaluator = score.evaluator or "transcript"
    return transcript.as_capture(
        trace_id=digest(line), origin="transcript", experiment=transcript.experiment, trial=transcript.trial
    )


def _swe_agent_usage(line: dict[str, Any]) -> Any:
    """SWE-agent and mini-swe-agent keep their totals under `info`."""
    stats = info.get("model_stats") if isinstance(info := line.get("info"), dict) else None
    if not isinstance(stats, dict):
        return None
    names = {"llm_calls": "api_calls", "cost_usd": "instance_cost"}
    names |= {"input_tokens": "tokens_sent", "output_tokens": "tokens_received"}
    usage = {ours: stats[theirs] for ours, theirs in names.items() if stats.get(theirs)}
    with suppress(ValidationError):  # Another program's `info` stays mere metadata.
        return ReportedRun.model_validate({"usage": usage or None}).usage
    return None


def _is_ours(key: str, value: Any) -> bool:
    if key == "tags":
        return isinstance(value, list) and all(isinstance(tag, str) for tag in value)
    return key != "stop_reason" or value in get_args(StopReason)
