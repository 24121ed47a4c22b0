"""The settings that every agent has, and the kinds of value that several types share."""

import os
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator


def _web_address(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.isprintable():
        raise ValueError("must be a URL that starts with http:// or https://")
    try:
        _ = parts.port
    except ValueError:
        raise ValueError("has a port that is not a number up to 65535") from None
    return url


def _scalar_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _header_safe(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("goes into an HTTP header, so it must be one line of ASCII text")
    return SecretStr(value)


def _word(word: Any) -> Any:
    """YAML reads an unquoted {prompt} as a mapping."""
    return f"{{{next(iter(word))}}}" if word in ({"prompt": None}, {"model": None}) else _scalar_as_text(word)


def _arguments(command: Any) -> Any:
    """A line is split as a shell would split it, but no shell ever sees it."""
    if isinstance(command, str):
        try:
            command = [command] if os.access(command, os.X_OK) else shlex.split(command)
        except ValueError as error:
            raise ValueError(f"cannot be split into arguments: {str(error).lower()}") from None
    if command == []:
        raise ValueError("must name a program")
    return [_word(word) for word in command] if isinstance(command, list) else command


Url = Annotated[str, AfterValidator(_web_address)]
Secret = Annotated[SecretStr, BeforeValidator(_scalar_as_text)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
HeaderValue = Annotated[Secret, AfterValidator(_header_safe)]
CommandLine = Annotated[list[str], BeforeValidator(_arguments)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]


def from_environment(variable: str, fallback: str | None = None) -> Callable[[], Any]:
    return lambda: os.environ.get(variable) or fallback


def url_from_environment(variable: str) -> str | None:
    try:
        return _web_address(url) if (url := os.environ.get(variable)) else None
    except ValueError as error:
        raise ValueError(f"{variable} {error}") from None


def revealed(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


class _Written(BaseModel):
    # Defaults are validated because some come from the environment.
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, validate_default=True, use_attribute_docstrings=True
    )


class TraceSource(_Written):
    """Where an agent's spans go when they do not come to spanjudge."""

    type: Literal["jaeger", "data-prepper"] = "jaeger"
    url: Url | None = None
    """Jaeger's query service (default: OTEL_TRACE_ENDPOINT), or the OpenSearch that Data Prepper fills."""
    index: Annotated[str, Field(pattern=r"^[^\s/\\?#]+$")] = "otel-v1-apm-span-*"
    """Data Prepper's span indices."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with each request."""
    ca_file: str | None = None
    """The certificates to trust, in place of the usual ones."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_word(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url": value} if "://" in value else {"type": value}
        return value

    @model_validator(mode="after")
    def _has_url(self) -> Self:
        if not self.url and self.type == "jaeger":
            self.url = url_from_environment("OTEL_TRACE_ENDPOINT")
        if not self.url:
            raise ValueError("needs a `url`" + (", or OTEL_TRACE_ENDPOINT" if self.type == "jaeger" else ""))
        return self


def _default_trace_source() -> Any:
    return "jaeger" if os.environ.get("OTEL_TRACE_ENDPOINT") else None


class ProxySettings(_Written):
    """For a replay through the model's API."""

    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Where on 127.0.0.1 a server looks for its model."""
    pass_through: list[str] = Field(default_factory=list)
    """The handoffs, sub-agents and structured-output tools whose calls go to the agent, and really run."""
    allow_tools: list[str] = Field(default_factory=list)
    """The tools that the agent's code may really call without its model."""
    system: str | None = None
    """Replaces the system prompt in each request."""
    add_to_system: str | None = None
    """Is added to the end of the system prompt."""
    replace_in_system: dict[Annotated[str, Field(min_length=1)], str] = Field(default_factory=dict)
    """Passages of the system prompt, each with what replaces it."""
    tool_descriptions: dict[str, str] = Field(default_factory=dict)
    """New descriptions, by the tool's name."""
    as_recorded: bool = False
    """Uses each case's own `system` and tool descriptions, in the requests that offer its tools."""
    only_where: str | None = None
    """Changes only the requests whose system prompt has this text, such as one agent's of a team."""


class AgentSettings(_Written):
    """A connector type's settings extend this model. Each field's docstring is its description."""

    display_name: str | None = None
    """The name that people see."""
    description: str | None = None
    """What the agent is for."""
    timeout: Seconds = 300
    """Seconds that one call may take."""
    max_output_mb: Annotated[float, Field(gt=0, le=1024)] = 64
    """Megabytes that one call may send back."""
    models: list[str] = Field(default_factory=list)
    """The models that a run may choose from."""
    replay: Literal["proxy", "context"] | None = None
    """How a replay's calls reach the recordings: through the model's API, or by the agent's own code."""
    proxy: ProxySettings = Field(default_factory=ProxySettings)
    """What the proxy of a replay lets through, and what it changes."""
    trace_source: TraceSource | None = Field(default_factory=_default_trace_source)
    """Where to fetch spans that were sent elsewhere."""
