"""Messages sent through Apprise, which knows Slack, e-mail, PagerDuty, webhooks and many more."""

import logging
import re
from typing import Literal

import apprise

Tone = Literal["failure", "success", "info"]

# Chat services make mentions, links and markup of these, even in plain text.
_LOOK_ALIKES = str.maketrans("<>@[]`*~|&", "‹›＠［］ˋ∗∼∣＆")

logging.getLogger("apprise").propagate = False  # Its messages quote addresses, which hold tokens.


def is_deliverable(url: str) -> bool:
    return apprise.Apprise.instantiate(url) is not None


def service_name(url: str) -> str:
    """Without anything secret."""
    return url.partition(":")[0]


def deliver(url: str, title: str, body: str, tone: Tone) -> bool:
    sender = apprise.Apprise(url, asset=apprise.AppriseAsset(app_id="spanjudge", app_desc="spanjudge"))
    return bool(sender.notify(body, title, apprise.NotifyType(tone), apprise.NotifyFormat.TEXT))


def inert(text: str) -> str:
    """Text from runs on one line, in which no service finds a mention, a link or markup."""
    line = "".join(sign if sign.isprintable() else " " for sign in text).translate(_LOOK_ALIKES)
    return re.sub(r"(?<=\w)\.(?=[^\W\d]{2})", "․", line.replace("://", ":∕∕"))
