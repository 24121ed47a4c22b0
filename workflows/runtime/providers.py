"""Which model and provider serve an agent."""

import importlib.util
import os
import re
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from .reporting import SetupError

DEFAULT_TEMPERATURE = 0.7
PROVIDER_PREFIXES = {
    "gemini": ("gemini-", "gemma-"),
    "openai": ("gpt-", "o1", "o3"),
    "anthropic": ("claude-",),
}
# In the order in which they are tried.
PROVIDER_KEYS = {"gemini": "GOOGLE_API_KEY", "openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
# Parallel agents may ask for a package at the same moment.
IMPORTING = threading.Lock()

# For each provider, the module that a framework needs for it, and the package that has that module.
Packages = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Model:
    name: str
    provider: str
    temperature: float

    @property
    def key(self) -> str | None:
        key = os.environ.get(PROVIDER_KEYS[self.provider])
        if self.provider == "gemini":
            return key or os.environ.get("GEMINI_API_KEY")
        # A local server wants no key, but the clients insist on one.
        return key or ("unused" if self.base_url else None)

    @property
    def base_url(self) -> str | None:
        return (os.environ.get("OPENAI_BASE_URL") or None) if self.provider == "openai" else None


def chosen_model(
    name: str | None, temperature: float | None, provider: str | None, packages: Packages
) -> Model:
    """Fills in the defaults. Raises SetupError for a missing model, package or key."""
    if not (name := name or os.environ.get("OAF_DEFAULT_MODEL")):
        raise SetupError("there is no model: give the agent a `model`, or set OAF_DEFAULT_MODEL")
    provider = chosen_provider(name, provider, packages)
    module, package = packages[provider]
    if not is_installed(module):
        raise SetupError(f"the provider {provider} needs a package: pip install {package}")
    model = Model(name, provider, DEFAULT_TEMPERATURE if temperature is None else temperature)
    if not model.key:
        raise SetupError(f"the model {name} needs a key for {provider}: set {PROVIDER_KEYS[provider]}")
    return model


def chosen_provider(model: str, provider: str | None, packages: Packages) -> str:
    if provider and provider not in PROVIDER_KEYS:
        raise SetupError(f"{provider!r} is not a provider: use one of {', '.join(PROVIDER_KEYS)}")
    if provider := provider or provider_of(model):
        return provider
    with_key = [name for name, key in PROVIDER_KEYS.items() if os.environ.get(key)]
    for name in with_key:
        if is_installed(packages[name][0]):
            return name
    if with_key:
        wanted = " or ".join(dict.fromkeys(packages[name][1] for name in with_key))
        raise SetupError(f"the model {model} needs the package for a key that is set: pip install {wanted}")
    keys = ", ".join(PROVIDER_KEYS.values())
    raise SetupError(f"the model {model} has no provider: give the agent a `provider`, or set one of {keys}")


def provider_of(model: str | None) -> str | None:
    return next(
        (name for name, starts in PROVIDER_PREFIXES.items() if (model or "").startswith(starts)), None
    )


def is_installed(module: str) -> bool:
    try:
        return sys.modules.get(module) is not None or importlib.util.find_spec(module) is not None
    except ImportError:
        return False


def is_outage(error: BaseException) -> bool:
    """Whether the model was unreachable or busy. Errors go by name, so that no provider is imported."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    busy = isinstance(status, int) and (status == 429 or status >= 500)
    return busy or any(re.search("Connect|Timeout", kind.__name__) for kind in type(error).__mro__)
