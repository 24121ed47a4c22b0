"""The types of one kind of plug-in: built in, registered in code, or installed under an entry point group."""

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast

from ..model.validation import InvalidValue, choices


class HasType(Protocol):
    type: ClassVar[str]


Kind = TypeVar("Kind", bound=HasType)


class Registry(Generic[Kind]):
    def __init__(self, noun: str, base: type[Any], group: str, built_in: Mapping[str, str]) -> None:
        """Holds the subclasses of `base`.

        `built_in` gives each type's "module:Class" below the package `group`, imported when first used.
        """
        self._noun, self._base, self._group, self._built_in = noun, base, group, built_in
        self.registered: dict[str, type[Kind]] = {}

    def register(self, plug_in: type[Kind]) -> None:
        if plug_in.type in self._built_in:
            raise InvalidValue(f"the {self._noun} type {plug_in.type!r} is built in; choose another name")
        self.registered[plug_in.type] = plug_in

    def names(self) -> list[str]:
        return sorted({*self._built_in, *self.registered, *entry_points(group=self._group).names})

    def find(self, name: str) -> type[Kind]:
        """The class of a type. Raises InvalidValue if it is unknown or cannot be loaded."""
        if name in self.registered:
            return self.registered[name]
        if name in self._built_in:
            return cast(type[Kind], pkgutil.resolve_name(f"{self._group}.{self._built_in[name]}"))
        for entry in entry_points(group=self._group, name=name):
            try:
                found = entry.load()
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise InvalidValue(f"cannot load {entry.value}: {cause}", ["type"]) from None
            if not (isinstance(found, type) and issubclass(found, self._base) and hasattr(found, "type")):
                base = self._base.__name__
                raise InvalidValue(f"{entry.value} is not a subclass of {base} with a `type`", ["type"])
            return cast(type[Kind], found)
        raise InvalidValue(f"unknown {self._noun} type {name!r}; {choices(name, self.names())}", ["type"])

    def choose(self, entry: Any) -> tuple[type[Kind], dict[str, Any]]:
        """The class that an entry of a file names as its `type`, and the entry's other keys."""
        if not isinstance(entry, Mapping):
            raise InvalidValue("should be a mapping of keys to values, with a `type`")
        settings = dict(entry)
        if not isinstance(name := settings.pop("type", None), str):
            raise InvalidValue(f"this key is required; use one of {', '.join(self.names())}", ["type"])
        return self.find(name), settings
