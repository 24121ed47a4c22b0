"""Numbers, booleans and times as people write them in a query."""

import math
import re
from datetime import UTC, datetime, timedelta

from ..model.errors import BadInput
from ..model.values import to_nanos

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def number(text: str, field: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BadInput(f"{field} is a number, but found {text!r}")
    return value


def boolean(text: str, field: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise BadInput(f"{field} is true or false, but found {text!r}")
    return text.lower() == "true"


def length_ms(text: str, name: str) -> int:
    """The milliseconds in a length of time, such as `15m`."""
    if not (found := re.fullmatch(r"(\d{1,5})([smhdw])", text.strip())) or not int(found[1]):
        raise BadInput(f"{name} is a length of time, such as 15m, 1h, 1d or 1w, but found {text!r}")
    return int(found[1]) * _UNIT_SECONDS[found[2]] * 1000


def period(text: str, field: str) -> tuple[int, int]:
    """The first and last millisecond that `text` names. A date is a whole day, in UTC."""
    try:
        start, length = _period(text)
        first = to_nanos(start if start.tzinfo else start.replace(tzinfo=UTC)) // 10**6
    except (ValueError, OverflowError):
        raise BadInput(
            f"{field} is a time, such as 2026-03-01, 2026-03-01T14:30:00Z or now-2h, but found {text!r}"
        ) from None
    return first, first + length // timedelta(milliseconds=1) - 1


def _period(text: str) -> tuple[datetime, timedelta]:
    instant = timedelta(milliseconds=1)
    if relative := re.fullmatch(r"now(?:([+-]\d+)([smhdw]))?", text):
        seconds = int(relative[1]) * _UNIT_SECONDS[relative[2]] if relative[1] else 0
        return datetime.now(UTC) + timedelta(seconds=seconds), instant
    if re.fullmatch(r"\d{4}-\d\d", text):
        start = datetime.fromisoformat(f"{text}-01")
        return start, (start + timedelta(days=31)).replace(day=1) - start
    start = datetime.fromisoformat(text)
    clock = re.search(r"[T ]\d\d(:\d\d)?(:\d\d)?([.,])?", text)
    if not clock:
        return start, timedelta(days=1)
    return start, instant if clock[3] else timedelta(seconds=1 if clock[2] else 60 if clock[1] else 3600)
