"""Where a store is, and how to reach it."""

import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from ..model.errors import BadInput
from .layout.attribute_layout import AttributeType

DEFAULT_PREFIX = "spanjudge"


class OpenSearchSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    aws_region: str | None = None  # Setting it turns on SigV4.
    shards: int = Field(1, ge=1)
    replicas: int | None = Field(None, ge=0)  # None is one replica where there is a second node.
    index_span_text: bool = False


class StoreSettings(BaseModel):
    location: str = Field(repr=False)  # A URL may hold a password.
    prefix: str = DEFAULT_PREFIX
    attributes: dict[str, AttributeType] = Field(default_factory=dict)
    opensearch: OpenSearchSettings = Field(default_factory=OpenSearchSettings)

    @property
    def is_url(self) -> bool:
        return "://" in self.location


def checked_prefix(prefix: str) -> str:
    """`--` ends the prefix in dated index names, so that no prefix's pattern matches another's indices."""
    name = prefix.lower().rstrip("-")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,99}", name) or "--" in name:
        raise BadInput(
            f"the index prefix {prefix!r} must be at most 100 letters, digits, '_', '.' and single '-'"
        )
    return name
