"""`spanjudge.yaml`. Flags beat the environment, which beats the file."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, SecretStr, field_validator

from ..access.register import checked_project_name
from ..access.roles import DEFAULT_PROJECT
from ..access.settings import SignInSettings
from ..collector.settings import CollectorSettings, Limits
from ..enrich.settings import Price, Sender
from ..model.errors import BadInput
from ..model.redaction.redactor import RedactionSettings
from ..model.score_kinds import ScoreKind
from ..model.validation import InvalidValue, validated
from ..store.layout.attribute_layout import AttributeType
from ..store.layout.span_document import STANDARD_ATTRIBUTES, check_charted
from ..store.settings import DEFAULT_PREFIX, OpenSearchSettings, StoreSettings, checked_prefix

if TYPE_CHECKING:
    from ..formats.yaml_file import YamlFile

FILE_NAME = "spanjudge.yaml"
DEFAULT_STORE = ".spanjudge"

# Their variables are filled in when they are used, so that `status` needs no agent's key.
_EXPANDED_LATER = ("agents", "judge", "live", "alerts")
_OF_THE_SERVER = ("store", "index_prefix", "opensearch", "collector", "sign_in")
_PROJECTS = "projects"  # The folder beside the settings, and that within a SQLite store.


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    days: float | None = Field(None, gt=0, le=36_500)  # Since receipt. None keeps everything.
    delete_labelled: bool = False
    delete_experiments: bool = False


class FindingsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    embedding_model: str | None = None  # With one, free text is grouped by meaning.
    daily_title_budget_usd: float | None = Field(None, ge=0)  # With one, the judge's model writes titles.


class TopicsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = None  # With one, topics are kept without waiting for the first `topics list`.


class Web(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    admin_token: SecretStr | None = None  # Without one, each start makes and prints its own.
    read_token: SecretStr | None = None  # With one, even loopback must send it.
    url: str | None = Field(None, pattern=r"^https?://\S+$")  # Where an alert's link leads.
    hosts: list[str] = Field(default_factory=list)  # The names by which browsers reach the pages.
    cases: str = Field("cases.yaml", pattern=r"\.ya?ml$")  # Where "Save as case" writes.


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    store: str = Field(DEFAULT_STORE, min_length=1, repr=False)
    index_prefix: str = DEFAULT_PREFIX
    opensearch: OpenSearchSettings = Field(default_factory=OpenSearchSettings)
    collector: CollectorSettings = Field(default_factory=CollectorSettings)
    web: Web = Field(default_factory=Web)
    sign_in: SignInSettings | None = None
    limits: Limits = Field(default_factory=Limits)
    redaction: RedactionSettings = Field(default_factory=RedactionSettings)
    retention: Retention = Field(default_factory=Retention)
    attributes: dict[str, Literal["keyword", "long", "double", "boolean"]] = Field(default_factory=dict)
    prices: dict[str, Price] = Field(default_factory=dict)
    senders: dict[str, Sender] = Field(default_factory=dict)
    scores: dict[str, ScoreKind] = Field(default_factory=dict)
    span_wait: float = Field(10, ge=0)  # The most seconds that a run waits for its agent's spans.
    agents: dict[str, Any] = Field(default_factory=dict, repr=False)
    judge: dict[str, Any] | None = Field(None, repr=False)
    live: list[Any] = Field(default_factory=list, repr=False)  # `serve` reads its rules from these.
    findings: FindingsSettings = Field(default_factory=FindingsSettings)
    topics: TopicsSettings = Field(default_factory=TopicsSettings)
    alerts: list[Any] = Field(default_factory=list, repr=False)

    _file: "YamlFile | None" = PrivateAttr(None)
    _project: str = PrivateAttr(DEFAULT_PROJECT)
    _server: "Settings | None" = PrivateAttr(None)

    @field_validator("attributes", mode="before")
    @classmethod
    def _listed_keys_are_keywords(cls, value: Any) -> Any:
        if isinstance(value, list):
            return {str(key): STANDARD_ATTRIBUTES.get(str(key), "keyword") for key in value}
        return value

    @property
    def file(self) -> "YamlFile | None":
        return self._file

    @property
    def folder(self) -> Path:
        """Where its paths and Python modules are found."""
        return self._file.folder if self._file else self.path.parent.absolute()

    @property
    def project(self) -> str:
        return self._project

    @property
    def server(self) -> "Settings":
        """The default project's, which also say how the server runs."""
        return self._server or self

    @property
    def path(self) -> Path:
        """Where its file is, or would be."""
        if self._server:
            return self._server.path.parent / _PROJECTS / self._project / FILE_NAME
        return self._file.path if self._file else Path(FILE_NAME)

    def located(self, *parents: str | int) -> AbstractContextManager[None]:
        return self._file.located(*parents) if self._file else nullcontext()

    def for_store(self) -> StoreSettings:
        attributes: dict[str, AttributeType] = dict(self.attributes)
        check_charted(attributes)
        return StoreSettings(
            location=self.store, prefix=self.index_prefix, attributes=attributes, opensearch=self.opensearch
        )


def load_settings(config: str | Path | None = None, store: str | Path | None = None) -> Settings:
    """Those of the project that SPANJUDGE_PROJECT names, else the default project's."""
    return settings_of(load_server_settings(config, store), os.environ.get("SPANJUDGE_PROJECT"))


def load_server_settings(config: str | Path | None = None, store: str | Path | None = None) -> Settings:
    """With no `config`: the file that SPANJUDGE_CONFIG names, else spanjudge.yaml if there is one."""
    path = config or os.environ.get("SPANJUDGE_CONFIG") or (FILE_NAME if Path(FILE_NAME).exists() else None)
    settings = _with_paths_from_its_folder(_read(Path(path).expanduser())) if path else Settings()
    variable = os.environ.get
    if store == "":
        raise BadInput("--store is empty: give a folder or an OpenSearch URL")
    settings.store = str(store or variable("SPANJUDGE_STORE") or settings.store)
    settings.index_prefix = variable("SPANJUDGE_INDEX_PREFIX") or settings.index_prefix
    for name, section, key, kind in (
        ("SPANJUDGE_TOKEN", settings.collector, "token", SecretStr),
        ("SPANJUDGE_ADMIN_TOKEN", settings.web, "admin_token", SecretStr),
        ("SPANJUDGE_READ_TOKEN", settings.web, "read_token", SecretStr),
        ("SPANJUDGE_WEB_HOSTS", settings.web, "hosts", lambda names: names.replace(",", " ").split()),
        ("SPANJUDGE_SPOOL", settings.collector, "spool", Path),
        ("SPANJUDGE_REDACTION_KEY", settings.redaction, "key", SecretStr),
        ("SPANJUDGE_OPENSEARCH_USERNAME", settings.opensearch, "username", str),
        ("SPANJUDGE_OPENSEARCH_PASSWORD", settings.opensearch, "password", SecretStr),
        ("SPANJUDGE_OPENSEARCH_CA_FILE", settings.opensearch, "ca_file", Path),
    ):
        if value := variable(name):
            setattr(section, key, kind(value))
    return settings


def place_of(server: Settings, name: str) -> Settings:
    """Where a project's store and settings are. Its own file is not read."""
    if name == DEFAULT_PROJECT:
        return server
    settings = Settings(**{section: getattr(server, section) for section in _OF_THE_SERVER})
    settings._project, settings._server = checked_project_name(name), server
    if "://" in server.store:
        # With no '-' of its own, no project's index pattern matches another's indices.
        settings.index_prefix = f"{checked_prefix(server.index_prefix)}.{name.replace('-', '.')}"
    else:
        settings.store = str(Path(server.store) / _PROJECTS / name)
        if spool := server.collector.spool:
            settings.collector = server.collector.model_copy(update={"spool": spool / _PROJECTS / name})
    return settings


def settings_of(server: Settings, name: str | None) -> Settings:
    """A project's own file, if it has one. Only `limits` and `redaction` start from the server's."""
    if (settings := place_of(server, name or DEFAULT_PROJECT)) is server:
        return server
    own = _read(settings.path) if settings.path.exists() else Settings()
    with own.located():
        _check_own(own, server)
    settings._file = own.file
    for section in own.model_fields_set - {"web", "limits", "redaction"}:
        setattr(settings, section, getattr(own, section))
    settings.limits = server.limits.model_copy(update=own.limits.model_dump(exclude_unset=True))
    added = own.redaction.model_dump(exclude_unset=True)
    for rules in ("presets", "keys", "patterns"):  # One rule of its own must not switch the server's off.
        added[rules] = list(dict.fromkeys([*getattr(server.redaction, rules), *added.get(rules, ())]))
    settings.redaction = server.redaction.model_copy(update=added)
    settings.web = Web(url=server.web.url, cases=own.web.cases)
    if (
        "cases" not in own.web.model_fields_set
        and (cases := Path(server.web.cases).expanduser()).is_absolute()
    ):
        settings.web.cases = str(cases.parent / _PROJECTS / settings.project / cases.name)
    return settings


def _check_own(own: Settings, server: Settings) -> None:
    misplaced = [[section] for section in _OF_THE_SERVER if section in own.model_fields_set]
    misplaced += (["web", key] for key in sorted(own.web.model_fields_set - {"cases"}))
    if misplaced:
        raise InvalidValue(f"is the same for all projects, so it belongs in {server.path}", misplaced[0])
    most = server.limits.max_request_mb
    if "max_request_mb" in own.limits.model_fields_set and own.limits.max_request_mb > most:
        raise InvalidValue(f"must be at most the server's, which is {most:g}", ["limits", "max_request_mb"])


def _read(path: Path) -> Settings:
    from ..formats.yaml_file import YamlFile, expanded

    file = YamlFile(path)
    with file.located():
        data = file.data
        if isinstance(data, dict):  # A section whose lines are all commented out is empty.
            data = {
                k: v if k in _EXPANDED_LATER else expanded(v, (k,)) for k, v in data.items() if v is not None
            }
        settings = validated(Settings, data)
    settings._file = file
    return settings


def _with_paths_from_its_folder(settings: Settings) -> Settings:
    if "://" not in settings.store:
        settings.store = os.path.relpath(settings.folder / Path(settings.store).expanduser())
    collector, opensearch = settings.collector, settings.opensearch
    for section, key in (
        (collector, "tls_cert"),
        (collector, "tls_key"),
        (collector, "spool"),
        (opensearch, "ca_file"),
    ):
        if value := getattr(section, key):
            setattr(section, key, settings.folder / value.expanduser())
    return settings
