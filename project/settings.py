"""`spanjudge.yaml`. Flags beat the environment, which beats the file."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, SecretStr, field_validator

from ..collector.settings import CollectorSettings, Limits
from ..enrich.settings import Price, Sender
from ..model.errors import BadInput
from ..model.redaction.redactor import RedactionSettings
from ..model.score_kinds import ScoreKind
from ..model.validation import validated
from ..store.layout.attribute_layout import AttributeType
from ..store.layout.span_document import STANDARD_ATTRIBUTES, check_charted
from ..store.settings import DEFAULT_PREFIX, OpenSearchSettings, StoreSettings

if TYPE_CHECKING:
    from ..formats.yaml_file import YamlFile

FILE_NAME = "spanjudge.yaml"
DEFAULT_STORE = ".spanjudge"

# Their variables are filled in when they are used, so that `status` needs no agent's key.
_EXPANDED_LATER = ("agents", "judge", "live", "alerts")


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    days: float | None = Field(None, gt=0, le=36_500)  # Since receipt. None keeps everything.
    delete_labelled: bool = False
    delete_experiments: bool = False


class FindingsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    embedding_model: str | None = None  # With one, free text is grouped by meaning.
    daily_title_budget_usd: float | None = Field(None, ge=0)  # With one, the judge's model writes titles.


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
    alerts: list[Any] = Field(default_factory=list, repr=False)

    _file: "YamlFile | None" = PrivateAttr(None)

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
        return self._file.folder if self._file else Path.cwd()

    def located(self, *parents: str | int) -> AbstractContextManager[None]:
        return self._file.located(*parents) if self._file else nullcontext()

    def for_store(self) -> StoreSettings:
        attributes: dict[str, AttributeType] = dict(self.attributes)
        check_charted(attributes)
        return StoreSettings(
            location=self.store, prefix=self.index_prefix, attributes=attributes, opensearch=self.opensearch
        )


def load_settings(config: str | Path | None = None, store: str | Path | None = None) -> Settings:
    """With no `config`: the file that SPANJUDGE_CONFIG names, else spanjudge.yaml if there is one."""
    path = config or os.environ.get("SPANJUDGE_CONFIG") or (FILE_NAME if Path(FILE_NAME).exists() else None)
    settings = _read(Path(path).expanduser()) if path else Settings()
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
    if "://" not in settings.store:
        settings.store = os.path.relpath(file.folder / Path(settings.store).expanduser())
    collector, opensearch = settings.collector, settings.opensearch
    for section, key in (
        (collector, "tls_cert"),
        (collector, "tls_key"),
        (collector, "spool"),
        (opensearch, "ca_file"),
    ):
        if value := getattr(section, key):
            setattr(section, key, file.folder / value.expanduser())
    return settings
