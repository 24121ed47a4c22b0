"""Messages sent through Apprise, which knows Slack, e-mail, PagerDuty, webhooks and many more."""

import logging
import re
from typing import Literal
from urllib.parse import urlencode
from uuid import uuid4

import apprise
import httpx
from apprise.plugins import jira, opsgenie

Tone = Literal["failure", "warning", "success", "info"]

# Chat services make mentions, links and markup of these, even in plain text.
_LOOK_ALIKES = str.maketrans("<>@[]`*~|&", "‹›＠［］ˋ∗∼∣＆")
# Apprise closes only the alerts that the same sender raised, so we close these ourselves, by their alias.
_ALERT_APIS = {"opsgenie": opsgenie.OPSGENIE_API_LOOKUP, "jira": jira.JIRA_API_LOOKUP}

logging.getLogger("apprise").propagate = False  # Its messages quote addresses, which hold tokens.


def is_deliverable(url: str) -> bool:
    return apprise.Apprise.instantiate(url) is not None


def service_name(url: str) -> str:
    """Without anything secret."""
    return url.partition(":")[0]


def deliver(url: str, title: str, body: str, tone: Tone, incident: str) -> bool:
    """Where the service keeps incidents, `success` closes the one that was raised under the same key."""
    if tone == "success" and service_name(url).lower() in _ALERT_APIS:
        return _close_by_alias(url, incident, body)
    if key := _key_option(url):
        url += ("&" if "?" in url else "?") + urlencode({"action": "map", key: incident})
    sender = apprise.Apprise(url, asset=apprise.AppriseAsset(app_id="spanjudge", app_desc="spanjudge"))
    return bool(sender.notify(body, title, apprise.NotifyType(tone), apprise.NotifyFormat.TEXT))


def deliver_test(url: str, title: str, body: str) -> bool:
    """An incident that this raises is closed at once."""
    tones: tuple[Tone, ...] = ("warning", "success") if _key_option(url) else ("info",)
    incident = f"spanjudge-test-{uuid4().hex}"
    return all(deliver(url, title, body, tone, incident) for tone in tones)


def _key_option(url: str) -> str | None:
    """The option of the URL that names an incident. None for a service that has no incidents."""
    options = getattr(apprise.Apprise.instantiate(url), "template_args", {})
    keys = [key for key in ("dedup", "alias", "entity_id") if key in options]
    return keys[0] if keys and "map" in options.get("action", {}).get("values", ()) else None


def _close_by_alias(url: str, alias: str, note: str) -> bool:
    service = vars(apprise.Apprise.instantiate(url))
    try:
        return httpx.post(
            f"{_ALERT_APIS[service_name(url).lower()][service['region_name']]}/{alias}/close",
            params={"identifierType": "alias"},
            headers={"Authorization": f"GenieKey {service['apikey']}"},
            json={"source": "spanjudge", "note": note},
            verify=service["verify_certificate"],
        ).is_success
    except httpx.HTTPError:
        return False


def inert(text: str) -> str:
    """A name on one line, in which no service finds a mention, a link or markup."""
    line = "".join(sign if sign.isprintable() else " " for sign in text).translate(_LOOK_ALIKES)
    return re.sub(r"(?<=\w)\.(?=[^\W\d]{2})", "․", line.replace("://", ":∕∕"))
