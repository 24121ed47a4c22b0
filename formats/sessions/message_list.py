"""A plain list of chat messages, or a message on each line: one transcript."""

from typing import Any

from ...model.evidence import Evidence
from ...model.message_parts import is_result
from ...model.messages import as_message
from ..transcripts import read_transcript
from .session import Session


class MessageList(Session):
    is_all_or_nothing = True  # With a message missing, the question or the answer may be another.

    def __init__(self) -> None:
        self._messages: list[dict[str, Any]] = []

    @staticmethod
    def knows(record: dict[str, Any]) -> bool:
        is_logged = "timestamp" in record and "role" not in record  # A line of a session, with a `type`.
        return "messages" not in record and not is_logged and as_message(record) is not None

    def takes(self, record: dict[str, Any]) -> bool:
        return "messages" not in record

    def add(self, record: dict[str, Any]) -> Evidence:
        if message := as_message(record):
            record = {"role": message[0]} | message[1]
        elif "type" in record:
            # The Responses API lists calls, results and reasoning beside its messages.
            record = {"role": "tool" if is_result(record) else "assistant", "content": [record]}
        self._messages.append(record)
        return Evidence()

    def finish(self) -> Evidence:
        return Evidence(captures=[read_transcript({"messages": self._messages})])
