"""Sign-in and sessions, against a provider on loopback that says whatever a test wants."""

import base64
import json
import time
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey
from loopback import Response, serving
from sites import refusal, site
from teams import bearer, two_projects

from spanjudge.access import sessions
from spanjudge.access.provider import _derived
from spanjudge.model.clock import CLOCK
from spanjudge.project.project import open_project

KEY, PATH = ECKey.generate_key("P-256", {"kid": "k"}), "/api/ui/sign-in"


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """The provider takes any code, as often as it is sent, and gives it back as the ID token."""

    def respond(request):
        if request.path == "/token":
            code = dict(parse_qsl(request.body.decode()))["code"]
            return Response({"id_token": code, "access_token": "a", "token_type": "Bearer"})
        ends = {"authorization_endpoint": "auth", "token_endpoint": "token", "jwks_uri": "keys"}
        metadata = {name: f"{provider.url}/{path}" for name, path in ends.items()}
        metadata |= {
            "issuer": provider.url,
            "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
        }
        return Response({"keys": [KEY.as_dict(private=False)]} if request.path == "/keys" else metadata)

    with serving(respond) as provider:
        settings = f"sign_in: {{issuer: '{provider.url}', client_id: pages, client_secret: hush}}"
        with two_projects(tmp_path_factory.mktemp("teams"), settings) as teams:
            teams.issuer = provider.url
            teams.projects.grant("shop", "kim@shop.test", "viewer")
            teams.projects.grant("shop", "group:leads", "admin")
            teams.projects.grant("bank", "group:leads", "reviewer")
            yield teams


def signed(claims, key=KEY, alg="ES256"):
    return jwt.encode({"alg": alg, "kid": "k"}, claims, key)


def unsigned(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(one).encode()).decode() for one in ({"alg": "none"}, claims))
    return "".join(part.rstrip("=") + "." for part in parts)


def answer(teams, sign=signed, attempt=None, **changes):
    attempt, now = attempt or teams.api.post(PATH).json()["attempt"], int(time.time())
    claims = {"iss": teams.issuer, "aud": "pages", "sub": "1", "iat": now, "exp": now + 300}
    claims |= {
        "nonce": _derived(attempt, "nonce"),
        "email": "Kim@shop.test",
        "email_verified": True,
        **changes,
    }
    code = sign({name: value for name, value in claims.items() if value is not None})
    return {"attempt": attempt, "state": _derived(attempt, "state"), "code": code}


def token_of(teams, **claims):
    return teams.api.put(PATH, json=answer(teams, **claims)).raise_for_status().json()["token"]


def test_the_provider_is_asked_with_pkce_and_sends_the_browser_back_only_here(teams):
    begun = teams.api.post(PATH, params={"next": "//other.test", "redirect_uri": "http://other.test"})
    asked = dict(parse_qsl(urlsplit(begun.json()["url"]).query))

    assert (asked["redirect_uri"], asked["code_challenge_method"]) == (f"{teams.api.url}/signed-in", "S256")
    assert begun.json()["attempt"] not in begun.json()["url"] and "set-cookie" not in begun.headers
    for forged in ({"Origin": "http://other.test"}, {"Host": "other.test"}):
        refusal(teams.api.post(PATH, headers=forged), 403)
        refusal(teams.api.put(PATH, headers=forged, json=answer(teams)), 403)
    refusal(teams.api.get("/api/runs"), 401)


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1_000_000},
        {"aud": "another-client"},
        {"aud": "another-client", "azp": "pages"},
        {"aud": ["pages", "another-client"], "azp": "another-client"},
        {"iss": "https://other.test"},
        {"nonce": "of another attempt"},
        {"nonce": None, "nonce_supported": False},
        {"sign": unsigned},
        {"sign": lambda claims: signed(claims, ECKey.generate_key("P-256"))},
        {"sign": lambda claims: signed(claims, OctKey.import_key(KEY.as_dict()["x"]), "HS256")},
        {"sign": lambda claims: "no token"},
        {"attempt": f"1000000.{'0' * 48}"},
        {"attempt": "made up"},
    ],
)
def test_a_faulty_token_signs_nobody_in(teams, fault):
    refusal(teams.api.put(PATH, json=answer(teams, **fault)), 400)


def test_an_answer_works_once_and_only_for_the_tab_that_asked(teams):
    mine, theirs = answer(teams), answer(teams)
    refusal(teams.api.put(PATH, json=theirs | {"attempt": mine["attempt"]}), 400)
    refusal(teams.api.put(PATH, json=mine | {"code": theirs["code"]}), 400)
    assert teams.api.put(PATH, json=mine).status_code == 200
    assert "used already" in refusal(teams.api.put(PATH, json=mine), 400)
    refusal(teams.api.get("/api/runs", headers=bearer(mine["code"])), 401)


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "eve@shop.test"},
        {"email_verified": False},
        {"email_verified": None},
        {"email": "\u212aim@shop.test"},
        {"email": "group:leads"},
        {"email": None, "sub": "kim@shop.test", "groups": ["kim@shop.test", "Leads"]},
    ],
)
def test_an_unknown_person_gets_nothing_and_only_the_operator_hears_of_it(teams, claims):
    assert "no role" in refusal(teams.api.put(PATH, json=answer(teams, **claims)), 403)
    newest = teams.projects.audit_log(None, 1)[0]
    assert (newest.action, newest.project) == ("person.refuse", None)
    assert not teams.projects.audit_log("default", 1)


def test_a_person_has_their_highest_role_in_each_project(teams):
    token = token_of(teams, groups=["leads"])
    shop, bank = (
        teams.api.get("/api/session", headers=bearer(token, name)).json() for name in ("shop", "bank")
    )

    assert (shop["role"], bank["role"], shop["who"]) == ("admin", "reviewer", "kim@shop.test")
    assert shop["projects"] == ["bank", "shop"] and "operator" not in shop["may"]
    refusal(teams.api.get("/api/runs", headers=bearer(token, "default")), 403)
    assert teams.projects.audit_log("bank", 1)[0].action == "person.sign-in"


def test_another_collector_knows_a_session_and_sees_at_once_that_it_has_ended(teams):
    teams.projects.grant("bank", "bo@bank.test", "viewer")
    kim, bo = bearer(token_of(teams)), bearer(token_of(teams, email="bo@bank.test"))
    with open_project(teams.folder / "store", teams.folder / "spanjudge.yaml") as home, site(home) as other:
        assert [other.get("/api/runs", headers=one).status_code for one in (kim, bo)] == [200, 200]
        assert teams.api.delete(PATH, headers=kim).status_code == 204
        teams.projects.withdraw("bank", "bo@bank.test")
        assert [other.get("/api/runs", headers=one).status_code for one in (kim, bo)] == [401, 401]


def test_a_session_ends_with_its_time_and_with_its_provider(teams):
    token, store, provider = token_of(teams), teams.home.store, teams.home.settings.sign_in
    now = CLOCK.now()
    assert sessions.person_with(store, token, provider, now + timedelta(hours=11))
    assert not sessions.person_with(store, token, provider, now + timedelta(hours=12))
    assert not sessions.person_with(store, token, provider.model_copy(update={"client_id": "new"}), now)
    sessions.forget_expired(store, now)
    assert sessions.person_with(store, token, provider, now)
    sessions.forget_expired(store, now + timedelta(hours=13))
    assert not sessions.person_with(store, token, provider, now)
