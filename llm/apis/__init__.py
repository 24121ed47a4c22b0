"""A file for each vendor's API, spoken through its own SDK."""

from ..settings import ModelSettings
from .anthropic import Anthropic
from .base import Api
from .bedrock import Bedrock
from .gemini import Gemini
from .openai import OpenAi

_APIS: dict[str, type[Api]] = {"openai": OpenAi, "anthropic": Anthropic, "bedrock": Bedrock, "gemini": Gemini}


def api_of(settings: ModelSettings) -> type[Api]:
    return _APIS[settings.api]
