from traces import span

from spanjudge.model.evidence import Evidence
from spanjudge.model.redaction.known_secrets import secrets_in
from spanjudge.model.redaction.redactor import RedactionSettings, Redactor


def test_an_agents_secrets_are_told_from_its_other_settings():
    settings = {
        "url": "https://bob:url-pass@host/chat?api-version=2024-10-21&key=query-key",
        "headers": {
            "Authorization": "Bearer head-token",
            "Accept-Language": "de-DE,de",
            "Cookie": "sid=crumbs1",
        },
        "env": {
            "DB_PASSWORD": "hunter2",
            "UNNAMED": "9f86d081884c7d659a2f",
            "LOG_LEVEL": "warning",
            "MODEL": "claude-sonnet-4-5-20250929",
            "MAX_TOKENS": "100000",
            "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp.json",
            "API_KEY": "none",
        },
        "command": [
            "curl",
            "-u",
            "bob:curl-pass",
            "--token",
            "flag token",
            "-H",
            "X-Api-Key: curl-key",
            "--verbose",
        ],
        "system": "If asked for the password: refuse politely",
    }
    assert secrets_in(settings) == {
        *("url-pass", "query-key", "head-token", "sid=crumbs1", "crumbs1", "hunter2", "9f86d081884c7d659a2f"),
        *("curl-pass", "flag token", "curl-key"),
    }


def test_a_secret_is_masked_when_escaped_or_cut_off_with_no_rule_set():
    redactor = Redactor(RedactionSettings(), b"")
    redactor.mask(["p/ss+wörd-0123456789"])
    said = ["p/ss+wörd-0123456789!", '"p\\/ss+w\\u00f6rd-0123456789', "sent p/ss+wörd-012…", "p/ss+wörd-9"]
    spans = redactor.evidence(Evidence([span(name=text) for text in said])).spans
    assert [s.name for s in spans] == ["***!", '"***', "sent ***…", "p/ss+wörd-9"]
    assert redactor.evidence(Evidence([span(name=said[1])])).spans[0].name == '"***'
