"""Which model to call, and within what limits: the `judge` section of a suite or of the settings."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from ..model.validation import choices

# Each provider's API, and where a local server usually listens.
PROVIDERS = {
    "openai": ("openai", None),
    "ollama": ("openai", "http://127.0.0.1:11434/v1"),
    "vllm": ("openai", "http://127.0.0.1:8000/v1"),
    "llama.cpp": ("openai", "http://127.0.0.1:8080/v1"),
    "anthropic": ("anthropic", None),
    "bedrock": ("bedrock", None),
    "gemini": ("gemini", None),
}


class ModelSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    model: str
    """"provider:name"."""
    base_url: str | None = Field(None, repr=False)
    api_key: SecretStr | None = None
    """Default: the provider's usual variable, unless `base_url` names another server."""
    region: str | None = None
    """Bedrock's."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Default: 0, or 0.7 for several samples."""
    effort: str | None = Field(None, pattern="^[a-z]+$")
    """How hard a reasoning model thinks, in its vendor's word, such as low. Default: the model's own."""
    context_tokens: int = Field(100_000, ge=1000)
    """What the model can take, prompt and reply together."""
    max_tokens: int = Field(4096, ge=16)
    """The longest reply. At most a quarter of `context_tokens` unless it is stated."""
    timeout: float = Field(120, gt=0, le=86_400)
    retries: int = Field(3, ge=0, le=20)
    """Unless it is stated, throttling does not count, and is waited out for some minutes."""
    concurrency: int = Field(4, ge=1, le=1000)
    requests_per_minute: float | None = Field(None, gt=0)
    cache: bool = True

    @field_validator("model")
    @classmethod
    def _names_a_provider(cls, model: str) -> str:
        provider, _, name = model.strip().partition(":")
        if not name:
            raise ValueError(f'must read "provider:name"; the providers are {", ".join(PROVIDERS)}')
        if provider not in PROVIDERS:
            raise ValueError(f"unknown provider {provider!r}; {choices(provider, PROVIDERS)}")
        return model.strip()

    @field_validator("base_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if not (url := (url or "").strip()):
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a URL that starts with http:// or https://")
        return url

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("must be one line of ASCII text")
        return SecretStr(text) if text else None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.base_url = self.base_url or PROVIDERS[self.provider][1]
        if "max_tokens" not in self.model_fields_set:
            self.max_tokens = min(self.max_tokens, self.context_tokens // 4)
            self.model_fields_set.remove("max_tokens")  # It is still not the user's own.
        if self.max_tokens >= self.context_tokens:
            raise ValueError("max_tokens must be less than context_tokens")
        return self

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def api(self) -> str:
        return PROVIDERS[self.provider][0]

    @property
    def model_name(self) -> str:
        return self.model.partition(":")[2]

    @property
    def server(self) -> str | None:
        """`base_url` without what may be a secret."""
        if not self.base_url:
            return None
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
