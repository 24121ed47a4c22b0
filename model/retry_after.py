"""How long a server that refused a request asks its caller to wait."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

LONGEST_PAUSE = 60.0


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `Retry-After` as a number or a date, or from the `retry-after-ms` of model APIs."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) / per_second) >= 0:
                return min(seconds, LONGEST_PAUSE)
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
        return min(max(until - time.time(), 0), LONGEST_PAUSE)
    return None
