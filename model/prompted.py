"""What a run's evidence shows of its model calls, beyond its steps. It is never stored."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from .draft import Draft


class Prompted(NamedTuple):
    history: Sequence[Draft] = ()  # What the first request held before this turn, without instructions.
    texts: Callable[[], Iterable[str | None]] = tuple  # What any model was told. None for what is not read.
    last_reply: Literal["cut", "empty"] | None = None
