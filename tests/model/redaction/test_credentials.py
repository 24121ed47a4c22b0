"""What is redacted with no settings, and what stays whole."""

import json

import pytest
from traces import new_id, span

from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.model.redaction.known_secrets import inherited_secrets, without_credentials
from spanjudge.model.redaction.redactor import RedactionSettings, Redactor
from spanjudge.model.telemetry import Log
from spanjudge.model.values import digest

redactor = Redactor(RedactionSettings(), b"one key")
WRAPPINGS = [
    lambda text: text,
    lambda text: json.dumps([{"role": "tool", "parts": [{"response": text}]}]),
    lambda text: json.dumps({"result": json.dumps({"stdout": f"ok\n{text}\ndone"})}),
    lambda text: json.dumps({"stdout": text, "more": "cut off"})[:-6],
]


def stored(value, key="gen_ai.tool.call.result", by=redactor):
    return by.evidence(Evidence([span(attributes={key: value})])).spans[0].attributes[key]


@pytest.mark.parametrize(
    "secret",
    [
        "sk-ant-api03-" + "aB3_" * 10,
        "AKIA" + "A1" * 8,
        "ghp_" + "x1" * 18,
        "xoxb-1234-5678-abcdef",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl",
        "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow1A" * 8 + "\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_key_of_a_known_shape_goes(secret):
    placeholder = redactor.value(secret)
    assert placeholder.startswith("[credential:")
    for wrap in WRAPPINGS:
        assert stored(wrap(f"Use {secret} here")) == wrap(f"Use {placeholder} here")


@pytest.mark.parametrize("secret", ["hunter2222", "swordfish", "Tr0ub4dor!x", "wJalr/K7MDENG+bPxRfiCY"])
@pytest.mark.parametrize(
    "text",
    [
        "HOME=/root\nDB_PASSWORD=§\nPORT=1",
        "export AWS_SECRET_ACCESS_KEY=§ && run",
        "    12\tGITHUB_TOKEN=§",
        "+SMTP_PASS=§",
        "docker run -e PGPASSWORD=§ postgres",
        "[default]\naws_secret_access_key = §\n",
        "db:\n  password: §\n  host: b",
        "db:\n  password: |\n    §\n  host: b",
        "env:\n  - name: DB_PASSWORD\n    value: §\n",
        "GET / HTTP/1.1\r\nX-Api-Key: §\r\nHost: a",
        "curl -u ann:§ https://shop.example",
        "Server=db;User Id=sa;Password=§;Encrypt=true",
        "GET /login?api_key=§&next=1",
        "login failed with password='§'",
        "user=ann password=§ host=b",
        'client_secret: str = "§"',
        'os.environ["OPENAI_API_KEY"] = "§"',
        "{'user': 'a', 'clientSecret': '§'}",
        "[{'name': 'password', 'value': '§'}]",
        "connect --password § --host b",
        "<user>a</user><password>§</password>",
    ],
)
def test_a_value_under_a_credentials_name_goes(text, secret):
    placeholder = redactor.value({"password": secret})["password"]
    assert placeholder.startswith("[credential:")
    for wrap in WRAPPINGS:
        safe = wrap(text.replace("§", placeholder))
        assert stored(wrap(text.replace("§", secret))) == safe == stored(safe)


@pytest.mark.parametrize(
    ("sent", "secret"),
    [
        ("login failed with password='correct horse battery'", "horse"),
        ("password: correct horse battery\nuser: ann", "horse"),
        ("DB_PASSWORD=correct horse battery\nUSER=ann", "battery"),
        ("DB_PASSWORD=my.dog.rex", "rex"),
        ("postgres://app:p@ss-w0rd@db:5432/shop", "w0rd"),
        ("aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "K7MD"),
        ("AccountKey=abcDEF123+/xyz==;Endpoint=x", "abcDEF"),
        ("db:\n  password: my_secret_pw", "my_secret"),
        ({"password": "my secret password"}, "my secret"),
        ({"auth": {"user": "ann", "pass": "hunter22"}}, "hunter"),
        ("redis://:swordfish@cache", "swordfish"),
        ("Authorization: Basic YW5uOnB3", "YW5u"),
        ("curl -H 'Authorization: Bearer abc123' x", "abc123"),
        ("Cookie: theme=dark; sid=abc123", "abc123"),
        ({"clientSecret": "super-secret"}, "super"),
        ({"password": 123456}, "123456"),
        ({"fields": [{"name": "password", "value": "swordfish"}]}, "swordfish"),
        ({"argv": ["login", "--api-key", "swordfish"]}, "swordfish"),
        ({"headers": {"authorization": ["Bearer abc123"]}}, "abc123"),
        ({"token": "9f8e7d6c5b4a39281706"}, "9f8e"),
    ],
)
def test_no_part_of_a_credential_stays(sent, secret):
    for form in (sent, json.dumps(sent), repr(sent) if "[" not in repr(sent) else sent):
        assert secret not in str(stored(form))


@pytest.mark.parametrize("name", ["db.password", "http.request.header.x-api-key", "DB_PASS", "authToken"])
def test_an_attribute_is_redacted_by_its_name(name):
    assert stored("swordfish", name).startswith("[credential:")


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "def login(user: str, token: str, api_key: Optional[str] = None, secret: SecretStr = x):",
        'client = OpenAI(api_key=os.environ["OPENAI_API_KEY"])',
        "connect(user=user, password=password, api_key=self.api_key, secret=secret)",
        "    self.password = password\n    api_key = key\n    access_token = new_token",
        "const { password } = body; const apiKey = process.env.API_KEY;\n  password: string;",
        "  password: hashedPassword,",
        "class Login:\n    password: SecretStr\n    api_key: str\n",
        'Your boarding pass: AB123456, paid with {"payment_token": "tok_1N2b3C4d5E6f"}',
        'password = input("Password: ")\nprint("password: " + password + "!")',
        'headers = {"Authorization": f"Bearer {token}"}',
        'API_KEY = "api_key"\nSECRET_KEY=os.getenv("SECRET_KEY")',
        "    password: The password to log in with.\n    api_key: the key for the service",
        "DB_PASSWORD=${DB_PASSWORD}\nAPI_KEY=<your key>\nGITHUB_TOKEN=\nTOKEN_FILE=/run/secrets/a",
        "password: ${{ secrets.DB_PASSWORD }}",
        "postgres://user:${PASSWORD}@db and http://localhost:8080/a@b",
        "Your password is wrong. Reset the password: click the link. The secret: patience.",
        "Authorization: approved by the manager",
        "Use the --password option, or --token TOKEN.",
        "max_tokens=4096 input_tokens: 12345 PWD=/srv/app",
        ".sk-toggleable__label-arrow and hf_hub_download_with_a_rather_long_name",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    start(line)',
        '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2", "NextToken": "AAab12cd34ef56gh", "max_tokens": 50000}',
        '{"key": "a1b2c3d4e5f6g7", "idempotency_key": "a1b2c3d4e5f6g7", "boarding_pass": "AB12345678901"}',
        '{"properties": {"password": {"type": "string"}}, "required": ["password", "email"]}',
        '{"password": "must have at least 8 characters", "has_password": "maybe", "secret": false}',
        '{"token": " the", "secret_name": "prod-db", "cookie": "chocolate chip", "password": ""}',
    ],
)
def test_prose_code_counts_and_ids_stay_whole(text):
    for wrap in WRAPPINGS:
        assert stored(wrap(text)) == wrap(text)


def test_a_users_rules_add_to_the_default_and_keep_their_placeholders():
    rules = {"presets": ["api_keys"], "keys": ["password", "ssn"]}
    both = Redactor(RedactionSettings(**rules), b"one key")
    alone = Redactor(RedactionSettings(**rules, credentials=False), b"one key")
    theirs = json.dumps({"password": "a1", "api_key": "sk-" + "a1" * 12, "note": "password=hunter22"})
    assert stored(theirs, by=both) == stored(theirs, by=alone) != theirs
    assert "hunter2" not in stored("DB_SECRET=hunter2", by=both)
    assert stored("DB_SECRET=hunter2", by=alone) == "DB_SECRET=hunter2"
    assert "078" not in stored('{"name": "ssn", "value": "078-05-1120"}', by=alone)


def test_a_resend_to_a_collector_with_another_key_has_the_same_id():
    trace_id, said = new_id(), "DB_PASSWORD=hunter2"
    sent = Evidence([], [Log(trace_id, body=said)], [Capture(trace_id=trace_id, origin="api", input=said)])
    one, other = redactor.evidence(sent), Redactor(RedactionSettings(), b"another").evidence(sent)
    assert one.logs != other.logs and one.logs[0].id == other.logs[0].id
    assert one.captures != other.captures and one.captures[0].id == other.captures[0].id
    assert sent.captures[0].id == digest(sent.captures[0].model_dump(mode="json", exclude_defaults=True))


ORDINARY = {
    "PATH": "/usr/bin:/bin",
    "PWD": "/srv/app",
    "LANG": "en_US.UTF-8",
    "GITHUB_SHA": "4bf92f3577b34da6a3ce929d0e0e47364bf92f35",
    "SORT_KEY": "created_at",
    "MAX_TOKENS": "100000",
}
CREDENTIALS = {
    "OPENAI_API_KEY": "plainwords",
    "AWS_SECRET_ACCESS_KEY": "/" + "aB3" * 13,
    "ACME_KEY": "k-123456",
    "LLM": "Zq7" * 8,
    "DATABASE_URL": "postgres://app:sword%21fish@db/shop",
    "OTEL_EXPORTER_OTLP_HEADERS": "team=a,authorization=Bearer%20abc123xyz",
    "POSTGRES_PASSWORD": "postgres",
    "SSH_AUTH_SOCK": "/tmp/agent",
}


def test_the_credentials_of_an_environment_are_told_from_its_settings():
    assert not inherited_secrets(ORDINARY)
    found = inherited_secrets(CREDENTIALS)
    assert found >= {"plainwords", "/" + "aB3" * 13, "k-123456", "Zq7" * 8, "sword!fish", "abc123xyz"}
    assert not found & {"postgres", "/tmp/agent"}
    everything = ORDINARY | CREDENTIALS | {"JUDGE": "odd one"}
    assert without_credentials(everything, {"odd one"}, keep=["LLM"]) == ORDINARY | {"LLM": "Zq7" * 8}


def test_the_end_of_a_key_is_masked_where_its_beginning_was_cut_off():
    masks = Redactor(RedactionSettings(), b"")
    masks.mask(["k1-abcdefgh-0123456789"])
    assert (
        stored("exited with code 1: efgh-0123456789 is wrong", by=masks) == "exited with code 1: *** is wrong"
    )


def test_a_growing_history_is_redacted_as_if_each_span_came_alone():
    said, fresh = [], lambda: Redactor(RedactionSettings(), b"one key")
    for number in range(12):
        line = f"DB_PASSWORD=hush{number}" if number % 4 == 1 else "nothing"
        said.append({"role": "tool", "content": f"{'é word ' * 1000}\n{line}"})
        for text in (json.dumps(said), json.dumps(said)[:-1] + ', {"password": "hush", cut}]'):
            assert "hush" not in (safe := stored(text)) and safe == stored(text, by=fresh())
        assert json.loads(stored(json.dumps(said))) == redactor.value(said)
